/* One pass of a filter as a sweep: its tiles, their halos, and the kernels that each one runs. */
#include "kernels/alpha.h"
#include "ops/filter/filter.h"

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

void filter_reach(const Task *task, Tile *tile)
{
    const FilterStep *step = task->state;
    Rect rows = tile->inputs[0] = with_halo(&step->filter, tile->output, step->tiles.halo);
    if (step->source_input)
        tile->inputs[1] = task->inputs[step->source_input]->info.frames == 1 ? (Rect){.frame = 0,
                                                                                      .row = rows.row,
                                                                                      .column = 0,
                                                                                      .frames = 1,
                                                                                      .rows = rows.rows,
                                                                                      .columns = rows.columns}
                                                                             : rows;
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
    filter_reach(task, tile);
}

Filter filter_over(const FilterStep *step, const View *inputs, const View *output)
{
    Filter filter = step->filter;
    filter.fill = real_round(output->type, filter.fill);
    filter.input = inputs[0];
    filter.output = *output;
    if (step->source_input) {
        filter.source = inputs[1];
        filter.source.frame_stride *= inputs[1].rect.frames > 1;
    }
    return filter;
}

int64_t filter_weighed(const Filter *filter, char *memory, Filter *weighed)
{
    int channels = filter->input.channels;
    int64_t first = view_padded_bytes(TYPE_FLOAT64, channels, filter->input.rect);
    *weighed = *filter;
    weighed->input = view_padded(memory, TYPE_FLOAT64, channels, filter->input.rect);
    weighed->output = view_padded(memory ? memory + first : NULL, TYPE_FLOAT64, channels, filter->output.rect);
    weighed->fill = filter->fill * filter->fill;
    weighed->undivided = true;
    return first + view_padded_bytes(TYPE_FLOAT64, channels, filter->output.rect);
}

static void compute(void *op, const Tile *tile, const View *inputs, const View *output)
{
    (void)tile;
    const Task *task = op;
    const FilterStep *step = task->state;
    Device *device = task->context->device;
    Filter filter = filter_over(step, inputs, output), weighed;
    filter.scratch = task->scratch.data + step->kernel_at;
    if (step->alpha == ALPHA_WEIGHS_COLOUR) {
        filter_weighed(&filter, task->scratch.data + step->weighed_at, &weighed);
        DEVICE_CALL(device, alpha, &(AlphaWork){ALPHA_WEIGH, filter, weighed.input});
        DEVICE_CALL(device, filter, &weighed);
        DEVICE_CALL(device, alpha, &(AlphaWork){ALPHA_UNWEIGH, filter, weighed.output});
    } else {
        DEVICE_CALL(device, filter, &filter);
    }
    if (step->alpha == ALPHA_PASSES_THROUGH)
        DEVICE_CALL(device, alpha, &(AlphaWork){ALPHA_RESTORE, filter});
    if (step->measures) {
        Comparison change = {.a = *output,
                             .b = view_part(&inputs[0], output->rect),
                             .finite_only = true,
                             .rows = filter.height,
                             .columns = output->rect.columns,
                             .slots = (Difference *)(task->scratch.data + step->change_at)};
        DEVICE_CALL(device, compare, &change);
    }
}

static PassTiles choose_tiles(const Task *task, const FilterStep *step, const Band *from)
{
    Rect band = band_owned(task->result, 0);
    PassTiles tiles = {.halo = (int64_t)step->filter.radius_y * step->filter.steps};
    int64_t size = step->alpha == ALPHA_WEIGHS_COLOUR ? type_size(TYPE_FLOAT64) : type_size(from->info.type);
    int64_t room = task_tile_pixels(task, step->limit, size * from->info.channels) / greatest(band.columns, 1);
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

void filter_set_up_pass(Task *task, const Band *from, const Band *to)
{
    FilterStep *step = task->state;
    step->tiles = choose_tiles(task, step, from);
    int64_t groups = rect_is_empty(array_rect(&to->info)) ? 0 : divide_up(to->info.frames, step->tiles.frames);
    Sweep *sweep = task_sweep(task, groups * tiles_in_group(&step->tiles), locate, compute);
    sweep->input_count = step->source_input ? 2 : 1;
    sweep->inputs[0] = from;
    sweep->inputs[1] = task->inputs[step->source_input];
    sweep->output = to;
}

void filter_reserve_pass(Task *task, const Band *from, const Band *to, int64_t times)
{
    FilterStep *step = task->state;
    filter_set_up_pass(task, from, to);
    task_reserve(task, &task->sweep, times);

    const ArrayInfo *info = &to->info;
    Rect largest = {.frames = step->tiles.frames, .rows = step->tiles.rows, .columns = info->columns};
    Filter filter = step->filter, run;
    filter.output = view_padded(NULL, info->type, info->channels, largest);
    largest.rows = least(largest.rows + 2 * step->tiles.halo, info->rows);
    filter.input = view_padded(NULL, info->type, info->channels, largest);
    run = filter;
    int64_t kernel_bytes = greatest(task->scratch_bytes - step->kernel_at, 0);
    if (step->alpha == ALPHA_WEIGHS_COLOUR)
        step->kernel_at = greatest(step->kernel_at, step->weighed_at + filter_weighed(&filter, NULL, &run));
    task->scratch_bytes =
        step->kernel_at + greatest(kernel_bytes, task->context->device->backend->filter_scratch(&run));
}
