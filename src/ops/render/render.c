/* render takes a few frames at a time: it finds each one's range, and then paints them. */
#include "engine/chain_task.h"
#include "engine/chain_verify.h"
#include "ops/op.h"
#include "ops/render/colormaps.h"
#include "ops/render/percentiles.h"

#include <stdlib.h>

enum { MOST_FRAMES = 256, LARGEST_SIZE = 32768 };

typedef struct Render {
    Painting painting; /* without views */
    Colormap colormap;
    bool searches, centres;
    Range range; /* if it is given */

    int64_t limit;
    Rect group; /* of the result */
    Stage stage;
    Chain chain;   /* that paints the group */
    Strips strips; /* that count it */
    bool counting;
    Percentiles search;
    Range *ranges; /* of the group, on the host */
    const Range *device_ranges;
} Render;

static void reach(const Stage *stage, Rect output, Rect *inputs)
{
    const Painting *p = &((const Render *)stage->state)->painting;
    Rect rows =
        rect_with_rows(output, covered_first(p->rows, output.row), covered_end(p->rows, output.row + output.rows - 1));
    inputs[0] = rect_with_columns(rows, covered_first(p->columns, output.column),
                                  covered_end(p->columns, output.column + output.columns - 1));
}

/* `ranges` are the group's. */
static Painting describe(const Render *render, const Range *ranges, const TileWork *work)
{
    Painting painting = render->painting;
    painting.input = work->inputs[0];
    painting.output = work->output;
    painting.ranges = ranges + (work->output.rect.frame - render->group.frame);
    return painting;
}

static void paint(const Stage *stage, const TileWork *work)
{
    const Render *render = stage->state;
    Painting painting = describe(render, render->device_ranges, work);
    DEVICE_CALL(work->device, paint, &painting);
}

static void paint_by_points(const Stage *stage, const TileWork *work)
{
    const Render *render = stage->state;
    Painting painting = describe(render, render->ranges, work);
    for (int64_t column = 0; column < work->output.rect.columns; column++)
        painting_point(&painting, 0, 0, column);
}

static void set_up_painting(Task *task)
{
    static const TileOp TILES = {
        .locality = LOCALITY_ELSEWHERE, .reach = reach, .compute = paint, .reference = paint_by_points};
    Render *render = task->state;
    const ArrayInfo *input = &task->inputs[0]->info;
    Rect group = render->group;
    render->counting = false;
    render->stage = task_stage(task, &TILES, render);
    if (!rect_is_empty(group))
        render->stage.pixel_bytes = greatest(array_pixel_bytes(input), MAX_CHANNELS) *
                                    divide_up(input->rows, group.rows) * divide_up(input->columns, group.columns);
    chain_start(&render->chain, &render->stage);
    chain_fit(&render->chain, task, group, render->limit);
}

static void locate_counted(const void *op, int rank, Tile *tile)
{
    tile->inputs[0] = tile->output = strips_at(&((const Render *)((const Task *)op)->state)->strips, rank, tile->index);
}

static void count(void *op, const Tile *tile, const View *inputs, const View *output)
{
    (void)tile, (void)output;
    const Task *task = op;
    const Render *render = task->state;
    percentiles_count(&render->search, task, &inputs[0], render->group.frame);
}

static const Sweep *set_up_counting(Task *task)
{
    Render *render = task->state;
    const ArrayInfo *input = &task->inputs[0]->info;
    Rect group = rect_with_frames(array_rect(input), render->group.frame, render->group.frame + render->group.frames);
    Split split = {.axis = render->search.whole_frames ? AXIS_FRAMES : AXIS_ROWS, .ranks = task->ranks};
    int64_t pixel_bytes = greatest(array_pixel_bytes(input), MAX_CHANNELS);
    render->counting = true;
    render->strips = strips_fit(group, split, task_tile_pixels(task, render->limit, pixel_bytes));
    Sweep *sweep = task_sweep(task, strips_count(&render->strips), locate_counted, count);
    sweep->output = NULL;
    return sweep;
}

static int64_t frame_bytes(const Render *render)
{
    return (int64_t)(sizeof(Range) + (render->searches ? sizeof(Search) + sizeof *render->search.places : 0));
}

static int64_t group_frames(const Task *task)
{
    const Render *render = task->state;
    return least(clamp(render->limit / frame_bytes(render), 1, MOST_FRAMES), task->result->info.frames);
}

static void fit(Task *task, int64_t limit)
{
    Render *render = task->state;
    render->limit = limit;
    render->search.whole_frames = render->searches && percentiles_want_whole_frames(task);
    render->group = array_rect(&task->result->info);
    int64_t frames = group_frames(task), groups = divide_up(render->group.frames, greatest(frames, 1));
    /* A shorter last group is cut differently. */
    for (int last = 0; last < 2; last++) {
        render->group.frames = last ? task->result->info.frames - (groups - 1) * frames : frames;
        int64_t times = last ? 1 : groups - 1;
        if (render->searches)
            task_reserve(task, set_up_counting(task), times * percentiles_passes(task));
        set_up_painting(task);
        chain_reserve(&render->chain, times);
    }
    task->scratch_bytes = frames * frame_bytes(render);
    task->host_bytes += task->scratch_bytes;
}

static void start_painting(Task *task)
{
    Render *render = task->state;
    int64_t frames = error_ok(task->context->error) ? render->group.frames : 0; /* a search ends in an agreement */
    for (int64_t i = 0; i < frames; i++)
        render->ranges[i] = render->searches ? percentiles_range(&render->search, i) : render->range;
    if (render->search.whole_frames) /* all ranks but one add zero bits */
        team_reduce(task->context->team, REDUCE_SUM, (int64_t *)render->ranges, 2 * frames);
    for (int64_t i = 0; i < frames && render->centres; i++) {
        double reach = fmax(fabs(render->ranges[i].low), fabs(render->ranges[i].high));
        render->ranges[i] = (Range){-reach, reach};
    }
    task_upload(task, task->scratch.data, render->ranges, render->group.frames * (int64_t)sizeof(Range));
    set_up_painting(task);
}

static void start_group(Task *task, int64_t first)
{
    Render *render = task->state;
    render->group.frame = first;
    render->group.frames = render->search.frames = least(group_frames(task), task->result->info.frames - first);
    if (render->searches) {
        percentiles_begin(&render->search, task);
        set_up_counting(task);
    } else {
        start_painting(task);
    }
    task_start_sweep(task);
}

static void begin(Task *task)
{
    Render *render = task->state;
    int64_t frames = group_frames(task);
    render->ranges = host_allocate(frames * frame_bytes(render), task->context->error);
    render->device_ranges = (const Range *)task->scratch.data;
    if (render->ranges && render->searches) {
        render->search.device = (Search *)((Range *)task->scratch.data + frames);
        render->search.host = (Search *)(render->ranges + frames);
        render->search.places = (void *)(render->search.host + frames);
    }
    start_group(task, 0);
}

static bool advance(Task *task)
{
    Render *render = task->state;
    if (sweep_advance(&task->sweep, task->context))
        return true;
    if (render->counting) {
        if (!percentiles_advance(&render->search, task))
            start_painting(task);
        task_start_sweep(task);
        return true;
    }
    if (task->context->verify)
        chain_verify(&render->chain);
    int64_t next = render->group.frame + render->group.frames;
    if (next < task->result->info.frames)
        start_group(task, next);
    return next < task->result->info.frames;
}

static void end(Task *task)
{
    Render *render = task->state;
    free(render->ranges);
    render->ranges = NULL;
}

static bool read_range(const Section *section, Render *render)
{
    const char *text = section_text(section, "range");
    bool automatic = text_same(text, "auto");
    render->searches = automatic || text_same(text, "minmax");
    render->centres = automatic && render->colormap == COLORMAP_DIVERGING;
    render->search.shares[0] = automatic ? 0.005 : 0;
    render->search.shares[1] = automatic ? 0.995 : 1;
    double ends[2];
    if (render->searches)
        return true;
    if (!number_pair_parse(text, ends) || !(ends[0] < ends[1]) || !isfinite(ends[0]) || !isfinite(ends[1]))
        return section_refuse(
            section, "range",
            "range in [%s] must be auto, minmax, or a low and a high number such as 0 100, not '%.80s'", section->name,
            text);
    render->range = (Range){ends[0], ends[1]};
    return true;
}

static const char *const COLORMAPS[] = {
    [COLORMAP_GRAY] = "gray",
    [COLORMAP_VIRIDIS] = "viridis",
    [COLORMAP_DIVERGING] = "diverging",
};

static void name_picture(const ArrayInfo *from, ArrayInfo *picture, Arena *arena)
{
    Axes axes = array_axes(from);
    if (!layout_has_columns(from->layout) || array_is_too_large(picture))
        return;
    int rows = axes_frame_count(&axes);
    if (picture->rows != from->rows)
        axes_resample(&axes, rows, (double)from->rows / (double)picture->rows, picture->rows, arena);
    if (picture->columns != from->columns)
        axes_resample(&axes, rows + 1, (double)from->columns / (double)picture->columns, picture->columns, arena);
    axes.count = rows + 2;
    axes.has_channels = layout_has_channels(picture->layout);
    if (axes.has_channels)
        axes_insert(&axes, axes.count, dimension_new(NULL, picture->channels));
    axes.attributes = (Attributes){0};
    array_set_axes(picture, &axes, arena);
}

static bool prepare(StepBuilder *builder)
{
    static const Action ACTION = {.fit = fit, .begin = begin, .advance = advance, .end = end, .needs_row_bands = true};
    const Section *section = builder->section;
    const Operand *input = builder_operand(builder, "input");
    Render *render = builder_set_action(builder, &ACTION, sizeof *render);
    if (!input || !render)
        return false;
    const ArrayInfo *from = input->info;
    render->colormap = CHOICE(COLORMAPS, section_word(section, "colormap"));
    Painting *painting = &render->painting;
    painting->colours = from->channels - from->alpha;
    painting->has_palette = render->colormap != COLORMAP_GRAY;
    if (painting->colours != 1 && (painting->colours != 3 || painting->has_palette))
        return section_refuse(section, "input",
                              "[%s] cannot draw %s: a colormap takes one channel, and gray one or three, besides alpha",
                              section->name, array_shape_label(from).text);
    painting->translucent = from->alpha || type_is_float(from->type);
    Type stored = from->picture ? from->picture->type : from->type;
    painting->opaque = type_is_float(stored) ? 1 : type_highest(stored);
    colormap_fill(render->colormap, painting->palette);

    ArrayInfo picture = {
        .frames = from->frames, .rows = from->rows, .columns = from->columns, .alpha = painting->translucent};
    picture.channels = (painting->has_palette ? 3 : painting->colours) + picture.alpha;
    picture.layout = layout_with(layout_has_frames(from->layout), picture.channels > 1);
    int64_t size = section_integer(section, "max_size", 1, LARGEST_SIZE), longer = greatest(from->rows, from->columns);
    if (size > 0 && size < longer && !rect_is_empty(array_rect(from))) {
        picture.rows = greatest(1, llround((double)from->rows * (double)size / (double)longer));
        picture.columns = greatest(1, llround((double)from->columns * (double)size / (double)longer));
    }
    name_picture(from, &picture, builder->arena);
    memcpy(painting->rows, (int64_t[]){from->rows, picture.rows}, sizeof painting->rows);
    memcpy(painting->columns, (int64_t[]){from->columns, picture.columns}, sizeof painting->columns);
    return read_range(section, render) && builder_set_result(builder, &picture, TYPE_UINT8);
}

static const Key KEYS[] = {
    KEY_INPUT,
    {"range", "LOW HIGH", "auto",
     "the values at the ends of the colours; auto (percentiles 0.5 to 99.5) or minmax finds them", false},
    {"colormap", "gray viridis diverging", "gray", "the colours", false},
    {"max_size", "N", NULL, "average down to this many pixels on the longer side", false},
    {0},
};

const Op OP_RENDER = {
    .syntax = {"render", KEYS, NULL},
    .summary = "a picture of an array",
    .example = "[noise]\nop = generate\nrows = 1000\ncolumns = 1500\npattern = normal\n\n"
               "[clouds]\nop = gaussian\ninput = noise\nsigma = 20\n\n"
               "[picture]\nop = render\ninput = clouds\ncolormap = diverging\nmax_size = 600\noutput = clouds.png\n",
    .prepare = prepare,
};
