#include "cpu/kernels/filter.h"

#include "kernels/filter_point.h"

#define PATCH_MEMORY_BYTES (256 * KIB) /* aimed at, to stay in the second cache */
enum { NARROWEST_PATCH = 256, WIDEST_PATCH = 8192 };

static void load_fill(const Patch *patch, double fill, char *lanes, int64_t count)
{
    if (count <= 0)
        return;
    int64_t size = lane_size(patch->lane);
    KERNEL(load_lanes)(lanes, patch->lane, &fill, TYPE_FLOAT64, 1);
    for (int64_t done = 1; done < count; done *= 2)
        memcpy(lanes + done * size, lanes, least(done, count - done) * size);
}

static void load_row(const Patch *patch, const View *input, void *lanes, int64_t y, int64_t margin)
{
    int64_t row = filter_held_row(patch->filter, &input->rect, y), width = input->rect.columns,
            end = patch->right + margin;
    char *out = lanes;
    for (int64_t x = patch->left - margin; x < end;) {
        int64_t column = row < 0 ? -1 : boundary_index(patch->filter->boundary_x, x, width);
        int64_t pixels = row < 0               ? end - x
                         : x >= 0 && x < width ? least(end, width) - x
                                               : 1,
                count = pixels * input->channels;
        if (column < 0)
            load_fill(patch, patch->filter->fill, out, count);
        else
            KERNEL(load_lanes)
        (out, patch->lane, view_row(input, patch->frame, row) + column * input->channels * type_size(input->type),
         input->type, count);
        out += count * lane_size(patch->lane);
        x += pixels;
    }
}

void KERNEL(patch_load)(const Patch *patch, void *lanes, int64_t y, int64_t margin)
{
    load_row(patch, &patch->filter->input, lanes, y, margin);
}

void KERNEL(patch_load_source)(const Patch *patch, void *lanes, int64_t y, int64_t margin)
{
    load_row(patch, &patch->filter->source, lanes, y, margin);
}

void KERNEL(patch_fill_columns)(const Patch *patch, void *line)
{
    const Filter *filter = patch->filter;
    int64_t step = filter->input.channels, beyond = patch->right + filter->radius_x - filter->input.rect.columns;
    if (filter->boundary_x != BOUNDARY_CONSTANT)
        return;
    load_fill(patch, filter_column_fill(filter), line, (filter->radius_x - patch->left) * step);
    if (beyond > 0)
        load_fill(patch, filter_column_fill(filter),
                  (char *)line +
                      (filter->input.rect.columns - patch->left + filter->radius_x) * step * lane_size(patch->lane),
                  beyond * step);
}

void KERNEL(patch_store)(const Patch *patch, const void *lanes, int64_t y)
{
    const View *output = &patch->filter->output;
    char *row =
        view_row(output, patch->frame, y - output->rect.row) + patch->left * output->channels * type_size(output->type);
    KERNEL(store_lanes)(row, output->type, lanes, patch->lane, (patch->right - patch->left) * output->channels);
}

static void restore_kept(const Patch *patch)
{
    const Filter *filter = patch->filter;
    const View *input = &filter->input, *output = &filter->output;
    int64_t pixel = input->channels * type_size(input->type), width = input->rect.columns;
    for (int64_t y = patch->top; y < patch->bottom; y++) {
        char *out = view_row(output, patch->frame, y - output->rect.row);
        const char *in = view_row(input, patch->frame, filter_input_row(filter, y));
        for (int64_t x = patch->left; x < patch->right; x++) {
            if (filter_keeps(filter, y, x))
                memcpy(out + x * pixel, in + x * pixel, pixel);
            else
                x = greatest(x, width - filter->radius_x - 1);
        }
    }
}

static void filter_naive(const Device *device, const Filter *filter)
{
#pragma omp parallel for num_threads(device->threads)
    for (int64_t index = 0; index < stretch_count(&filter->output); index++) {
        Stretch at = stretch_at(&filter->output, index);
        for (int64_t i = at.first; i < at.end; i++)
            filter_point(filter, at.frame, at.row, i);
    }
}

static PatchKernel choose_kernel(const Filter *filter)
{
    if (filter->kind == FILTER_MEDIAN)
        return KERNEL(choose_median)(filter);
    bool box = filter->kind >= FILTER_ERODE || (filter->kind == FILTER_MEAN && !filter_is_3x3(filter));
    return box ? KERNEL(choose_box)(filter) : KERNEL(choose_weighted)(filter);
}

void KERNEL(filter)(Device *device, const Filter *filter)
{
    if (filter->naive) {
        filter_naive(device, filter);
        return;
    }
    PatchKernel kernel = choose_kernel(filter);
    Rect all = filter->output.rect;
    int64_t size = lane_size(kernel.lane), stride = 0;
    int64_t columns =
        clamp(PATCH_MEMORY_BYTES / (kernel.lines * size * filter->input.channels), NARROWEST_PATCH, WIDEST_PATCH);
    columns = greatest(columns, 4 * kernel.margin);
    Grid grid = {1, round_up(PATCH_ROWS, kernel.rows), divide_up(all.columns, divide_up(all.columns, columns))};
    char *memory =
        cpu_thread_memory(device, kernel.lines * patch_pitch(filter, grid.columns, kernel.margin) * size, &stride);
    if (!memory)
        return;
    Rect aligned = rect_with_rows(all, all.row - all.row % kernel.rows, all.row + all.rows);
    int64_t count = grid_count(grid, aligned);
#pragma omp parallel for num_threads(threads_for(device, &filter->output)) schedule(guided)
    for (int64_t i = 0; i < count; i++) {
        Rect rect = rect_intersect(grid_piece(grid, aligned, i), all);
        Patch patch = {filter,
                       kernel.lane,
                       rect.frame - all.frame,
                       rect.row,
                       rect.row + rect.rows,
                       rect.column,
                       rect.column + rect.columns,
                       memory + omp_get_thread_num() * stride};
        kernel.run(&patch);
        if (filter->boundary_y == BOUNDARY_KEEP || filter->boundary_x == BOUNDARY_KEEP)
            restore_kept(&patch);
    }
}
