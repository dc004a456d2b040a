/* A filter as sweeps, one a pass. Passes alternate between the result and the spare, and the last ends in the result.
 */
#include "ops/filter.h"

/* The rows that this output needs. They are real rows, but under `wrap` numbered on past the ends. */
static Rect with_halo(const Filter *filter, Rect output, int64_t halo)
{
    if (rect_is_empty(output))
        return output;
    int64_t first = output.row - halo, end = output.row + output.rows + halo;
    if (filter->boundary_y != BOUNDARY_WRAP)
        return rect_with_rows(output, greatest(first, 0), least(end, filter->height));
    return end - first >= filter->height ? rect_with_rows(output, 0, filter->height)
                                         : rect_with_rows(output, first, end);
}

static int64_t tiles_in_group(const PassTiles *tiles)
{
    return tiles->inner + (tiles->edges_apart ? 2 : 0);
}

static void locate(const void *op, int rank, Tile *tile)
{
    const Task *task = op;
    const FilterStep *step = task->state;
    const PassTiles *tiles = &step->tiles;
    Rect band = band_owned(task->result, rank);
    int64_t place = tile->index % tiles_in_group(tiles), end = band.row + band.rows;
    band.frame = tile->index / tiles_in_group(tiles) * tiles->frames;
    band.frames = least(tiles->frames, band.frames - band.frame);

    int64_t edge = tiles->edges_apart ? tiles->halo : 0;
    int64_t inner_first = least(band.row + edge, end), inner_end = greatest(end - edge, inner_first);
    if (tiles->edges_apart && place == 1) {
        tile->output = rect_with_rows(band, band.row, inner_first);
    } else if (tiles->edges_apart && place == 3) {
        tile->output = rect_with_rows(band, inner_end, end);
    } else {
        int64_t first = inner_first + (tiles->edges_apart ? place - least((place + 1) / 2, 2) : place) * tiles->rows;
        tile->output = rect_with_rows(band, first, least(first + tiles->rows, inner_end));
    }
    tile->inputs[0] = with_halo(&step->filter, tile->output, tiles->halo);
}

static void compute(void *op, const Tile *tile, const View *inputs, const View *output)
{
    (void)tile;
    const Task *task = op;
    const FilterStep *step = task->state;
    Filter filter = step->filter;
    filter.input = inputs[0];
    filter.output = *output;
    filter.scratch = task->scratch.data + step->kernel_at;
    DEVICE_CALL(task->context->device, filter, &filter);
}

static PassTiles choose_tiles(const Task *task, const FilterStep *step, const Band *from)
{
    Rect band = band_owned(task->result, 0);
    PassTiles tiles = {.halo = step->filter.radius_y};
    int64_t room = task_tile_pixels(task, step->limit, array_pixel_bytes(&from->info)) / greatest(band.columns, 1);
    int64_t halos = least(2 * tiles.halo, step->filter.height - band.rows);
    tiles.frames = clamp(room / greatest(band.rows + halos, 1), 1, greatest(band.frames, 1));
    /* With less room than that, the halos would be fetched again and again for little else. */
    tiles.rows = room >= band.rows + halos ? band.rows : greatest(room - 2 * tiles.halo, room / 2);
    tiles.edges_apart = task->ranks > 1 && from->store == STORE_DEVICE && tiles.halo > 0 && tiles.rows >= tiles.halo &&
                        band.rows >= 4 * tiles.halo;
    int64_t inner_rows = band.rows - (tiles.edges_apart ? 2 * tiles.halo : 0);
    tiles.rows = greatest(least(tiles.rows, tiles.edges_apart ? divide_up(inner_rows, 2) : inner_rows), 1);
    tiles.inner = divide_up(inner_rows, tiles.rows);
    return tiles;
}

static const Sweep *set_up_pass(Task *task, const Band *from, const Band *to)
{
    FilterStep *step = task->state;
    step->tiles = choose_tiles(task, step, from);
    int64_t groups = rect_is_empty(array_rect(&to->info)) ? 0 : divide_up(to->info.frames, step->tiles.frames);
    Sweep *sweep = task_sweep(task, groups * tiles_in_group(&step->tiles), locate, compute);
    sweep->input_count = 1;
    sweep->inputs[0] = from;
    sweep->output = to;
    return sweep;
}

static void reserve_pass(Task *task, const Band *from, const Band *to, int64_t times)
{
    const FilterStep *step = task->state;
    task_reserve(task, set_up_pass(task, from, to), times);
    const ArrayInfo *info = &to->info;
    Rect largest = {.frames = step->tiles.frames, .rows = step->tiles.rows, .columns = info->columns};
    Filter filter = step->filter;
    filter.output = view_padded(NULL, info->type, info->channels, largest);
    largest.rows = least(largest.rows + 2 * step->tiles.halo, info->rows);
    filter.input = view_padded(NULL, info->type, info->channels, largest);
    task->scratch_bytes =
        greatest(task->scratch_bytes, step->kernel_at + task->context->device->backend->filter_scratch(&filter));
}

/* Where the pass goes that leaves `remaining` more. */
static const Band *pass_target(const Task *task, int64_t remaining)
{
    return remaining % 2 ? task->spare : task->result;
}

static void fit(Task *task, int64_t limit)
{
    FilterStep *step = task->state;
    int64_t passes = step->iterations;
    step->limit = limit;
    step->kernel_at = filter_weight_bytes(step);
    reserve_pass(task, task->inputs[0], pass_target(task, passes - 1), 1);
    if (passes > 1)
        reserve_pass(task, task->spare, task->result, passes / 2);
    if (passes > 2)
        reserve_pass(task, task->result, task->spare, (passes - 1) / 2);
}

static void start_pass(Task *task, const Band *from)
{
    const FilterStep *step = task->state;
    set_up_pass(task, from, pass_target(task, step->iterations - step->done - 1));
    task_start_sweep(task);
}

static void begin(Task *task)
{
    FilterStep *step = task->state;
    filter_load_weights(task, step, task->scratch.data);
    step->done = 0;
    start_pass(task, task->inputs[0]);
}

static bool advance(Task *task)
{
    FilterStep *step = task->state;
    if (sweep_advance(&task->sweep, task->context))
        return true;
    task->outcome->iterations = ++step->done;
    if (step->done == step->iterations)
        return false;
    start_pass(task, task->sweep.output);
    return true;
}

const Action FILTER_ACTION = {.fit = fit, .begin = begin, .advance = advance};
