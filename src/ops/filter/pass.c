/* One pass of a filter: the halos of a tile, and the volumes that it falls into. */
#include "ops/filter/pass.h"

#include "ops/filter/compiled.h"
#include "ops/filter/compose.h"
#include "ops/filter/constants.h"

/* Widens [*first, *end) to what it needs along an axis of this length. */
static void add_halo(const FilterStep *step, Direction direction, int64_t length, int64_t *first, int64_t *end)
{
    const Filter *filter = &step->filter;
    WindowAxis axis = filter->along[direction];
    if (step->by_fourier) {
        int block = fourier_step(&step->fourier, filter, direction);
        *first -= *first % block;
        *end = least(round_up(*end, block), length);
    }
    *first -= (int64_t)window_radius(axis) * filter->steps;
    *end += (int64_t)window_radius(axis) * filter->steps;
    /* A mean cuts each row into blocks from the first column that it is given, and the cuts must not move. */
    if (direction == ALONG_COLUMNS && filter->kind == FILTER_MEAN && !filter_is_3x3(filter))
        *first -= modulo(*first, axis.side);
    boundary_limit(axis.boundary, length, first, end);
}

/* Where the volume that holds this frame starts. A window of one frame takes the whole stack for one. */
static int64_t volume_start(const Filter *filter, int64_t frame)
{
    return filter->z.side == 1 ? 0 : frame - frame % filter->depth;
}

static int64_t volume_depth(const Stage *stage)
{
    const Filter *filter = &((const FilterStep *)stage->state)->filter;
    return filter->z.side == 1 ? stage->result->info.frames : filter->depth;
}

/* The frames that the part of `output` in one volume needs. Only the whole array can be numbered past its ends. */
static Rect reach_in_volume(const Stage *stage, Rect output, int64_t start)
{
    int64_t depth = volume_depth(stage);
    int64_t first = greatest(output.frame - start, 0), end = least(output.frame + output.frames - start, depth);
    add_halo(stage->state, ALONG_FRAMES, depth, &first, &end);
    if (depth < stage->result->info.frames && (first < 0 || end > depth))
        return rect_with_frames(output, start, start + depth);
    return rect_with_frames(output, start + first, start + end);
}

static void reach(const Stage *stage, Rect output, Rect *inputs)
{
    const FilterStep *step = stage->state;
    int64_t top = output.row, bottom = top + output.rows, left = output.column, right = left + output.columns;
    add_halo(step, ALONG_ROWS, stage->result->info.rows, &top, &bottom);
    add_halo(step, ALONG_COLUMNS, stage->result->info.columns, &left, &right);
    Rect wider = rect_with_columns(rect_with_rows(output, top, bottom), left, right);
    Rect first = reach_in_volume(stage, wider, volume_start(&step->filter, output.frame));
    Rect last = reach_in_volume(stage, wider, volume_start(&step->filter, output.frame + output.frames - 1));
    inputs[0] = rect_with_frames(wider, first.frame, last.frame + last.frames);
    if (step->source_input) {
        bool one_frame = stage->inputs[step->source_input]->info.frames == 1;
        inputs[step->source_input] = one_frame ? rect_with_frames(wider, 0, 1) : wider;
    }
}

/* The part of the work that lies in the volume from `start` on, with that volume's own frame numbers. */
static TileWork work_in_volume(const Stage *stage, const TileWork *work, int64_t start)
{
    const FilterStep *step = stage->state;
    TileWork part = *work;
    Rect all = work->output.rect, needed = reach_in_volume(stage, all, start);
    Rect made = rect_intersect(all, rect_with_frames(all, start, start + volume_depth(stage)));
    part.output = view_part(&work->output, made);
    part.inputs[0] =
        view_part(&work->inputs[0], rect_with_frames(work->inputs[0].rect, needed.frame, needed.frame + needed.frames));
    part.output.rect.frame -= start;
    part.inputs[0].rect.frame -= start;
    View *source = &part.inputs[step->source_input];
    if (step->source_input && source->rect.frames > 1)
        *source = view_part(source, rect_with_frames(source->rect, made.frame, made.frame + made.frames));
    return part;
}

/* Returns the scratch that it takes. */
static int64_t run_volumes(const Stage *stage, const TileWork *work, ComposeMode mode)
{
    const FilterStep *step = stage->state;
    Rect all = work->output.rect;
    int64_t most = 0, depth = volume_depth(stage);
    for (int64_t start = volume_start(&step->filter, all.frame); start < all.frame + all.frames; start += depth) {
        TileWork part = work_in_volume(stage, work, start);
        most = greatest(most, filter_compose(step, &part, &stage->result->info, mode));
        if (mode.only_counts && part.output.rect.frames == depth) /* no later one takes more */
            break;
    }
    return most;
}

static int64_t scratch_bytes(const Stage *stage, const TileWork *work)
{
    return run_volumes(stage, work, (ComposeMode){.only_counts = true, .is_reference = !work->output.on_device});
}

static void reference(const Stage *stage, const TileWork *work)
{
    run_volumes(stage, work, (ComposeMode){.is_reference = true});
}

static void compute(const Stage *stage, const TileWork *work)
{
    const FilterStep *step = stage->state;
    if (!stencil_run_compiled(step, work))
        run_volumes(stage, work, (ComposeMode){0});
    if (step->changes) {
        Comparison change = {.a = work->output,
                             .b = view_part(&work->inputs[0], work->output.rect),
                             .finite_only = true,
                             .rows = stage->result->info.rows,
                             .columns = stage->result->info.columns,
                             .slots = step->changes};
        DEVICE_CALL(work->device, compare, &change);
    }
}

static Grid fourier_blocks(const Stage *stage)
{
    const FilterStep *step = stage->state;
    return (Grid){fourier_step(&step->fourier, &step->filter, ALONG_FRAMES),
                  fourier_step(&step->fourier, &step->filter, ALONG_ROWS),
                  fourier_step(&step->fourier, &step->filter, ALONG_COLUMNS)};
}

static void take_whole_blocks(const Stage *stage, int64_t pixels, Grid *grid)
{
    const FilterStep *step = stage->state;
    *grid = grid_grow(fourier_blocks(stage), array_rect(&stage->result->info), pixels / fourier_cells(&step->fourier));
}

const TileOp *filter_tiles(const FilterStep *step)
{
#define PARTS                                                                                                          \
    .reach = reach, .compute = compute, .reference = reference, .scratch_bytes = scratch_bytes,                        \
    .constant_bytes = filter_constant_bytes, .make_constants = filter_make_constants
    static const TileOp DIRECT = {PARTS, .formula = stencil_formula};
    /* Within a chain, tiles would cut its blocks. */
    static const TileOp FOURIER = {PARTS, .locality = LOCALITY_SPREAD, .shape_tiles = take_whole_blocks,
                                   .blocks = fourier_blocks};
#undef PARTS
    return step->by_fourier ? &FOURIER : &DIRECT;
}
