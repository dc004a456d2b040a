#include "cpu/kernels/filter.h"

#include "kernels/filter_point.h"

#define PATCH_MEMORY_BYTES (256 * KIB) /* aimed at, to stay in the second cache */
enum { NARROWEST_PATCH = 256, WIDEST_PATCH = 8192 };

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
    bool box = filter_is_box(filter) && !(filter->kind == FILTER_MEAN && filter_is_3x3(filter));
    if (!box)
        return KERNEL(choose_weighted)(filter);
    PatchKernel small = KERNEL(choose_small_mean)(filter);
    return small.run ? small : KERNEL(choose_box)(filter);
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
        Patch patch = {.filter = filter,
                       .lane = kernel.lane,
                       .frame = rect.frame - all.frame,
                       .top = rect.row,
                       .bottom = rect.row + rect.rows,
                       .left = rect.column,
                       .right = rect.column + rect.columns,
                       .memory = memory + omp_get_thread_num() * stride};
        kernel.run(&patch);
        if (filter->boundary_y == BOUNDARY_KEEP || filter->boundary_x == BOUNDARY_KEEP)
            restore_kept(&patch);
    }
}
