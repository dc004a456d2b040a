#include "cpu/kernels/filter.h"

#include "kernels/filter_point.h"

#define PATCH_MEMORY_BYTES (256 * KIB) /* aimed at, to stay in the second cache */
enum { NARROWEST_PATCH = 256, WIDEST_PATCH = 8192 };

static void restore_kept(const Patch *patch)
{
    const Filter *filter = patch->filter;
    const View *input = &filter->input, *output = &filter->output;
    int64_t pixel = input->channels * type_size(input->type), width = input->rect.columns;
    int64_t z = output->rect.frame + patch->frame;
    for (int64_t y = patch->top; y < patch->bottom; y++) {
        char *out = view_row(output, patch->frame, y - output->rect.row);
        const char *in = filter_input_line(filter, z, y);
        for (int64_t x = patch->left; x < patch->right; x++) {
            if (filter_keeps_frame(filter, z) || filter_keeps(filter, y, x))
                memcpy(out + x * pixel, in + x * pixel, pixel);
            else
                x = greatest(x, width - window_after(filter->x) - 1);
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

/* It has no `run` for a percentile of many cells. */
static PatchKernel choose_kernel(const Filter *filter)
{
    if (filter->kind == FILTER_PERCENTILE ||
        (filter_is_extreme(filter) && (filter->has_footprint || filter->omits_nan)))
        return KERNEL(choose_ranked)(filter);
    bool box = filter_is_box(filter) && !filter_is_mean_3x3(filter);
    if (!box)
        return KERNEL(choose_weighted)(filter);
    PatchKernel small = KERNEL(choose_small_mean)(filter);
    return small.run ? small : KERNEL(choose_box)(filter);
}

/* Makes the part `all` of the output, in patches like the model. */
static void run_patches(Device *device, PatchKernel kernel, Patch model, Rect all)
{
    const Filter *filter = model.filter;
    int64_t size = lane_size(kernel.lane), stride = 0, columns = kernel.columns;
    if (columns == 0)
        columns = greatest(
            clamp(PATCH_MEMORY_BYTES / (kernel.lines * size * filter->input.channels), NARROWEST_PATCH, WIDEST_PATCH),
            4 * kernel.margin);
    Grid grid = {1, round_up(PATCH_ROWS, kernel.rows),
                 kernel.columns ? columns : divide_up(all.columns, divide_up(all.columns, columns))};
    char *memory = cpu_thread_memory(
        device, kernel.bytes + kernel.lines * patch_pitch(filter, grid.columns, kernel.margin) * size, &stride);
    if (!memory)
        return;
    Rect aligned = rect_with_rows(all, all.row - all.row % kernel.rows, all.row + all.rows);
    int64_t count = grid_count(grid, aligned);
#pragma omp parallel for num_threads(threads_for(device, &filter->output)) schedule(guided)
    for (int64_t i = 0; i < count; i++) {
        Rect rect = rect_intersect(grid_piece(grid, aligned, i), all);
        Patch patch = model;
        patch.lane = kernel.lane;
        patch.frame = rect.frame - all.frame;
        patch.top = rect.row;
        patch.bottom = rect.row + rect.rows;
        patch.left = rect.column;
        patch.right = rect.column + rect.columns;
        patch.memory = memory + omp_get_thread_num() * stride;
        kernel.run(&patch);
        if (filter_keeps_any(filter))
            restore_kept(&patch);
    }
}

static bool is_dense_column(const View *view)
{
    return view->rect.columns == 1 && view->pitch == view_row_bytes(view);
}

static bool can_turn(const Filter *filter)
{
    return is_dense_column(&filter->input) && is_dense_column(&filter->output) &&
           (!filter->source.data || is_dense_column(&filter->source)) && !filter_sums_down_first(filter);
}

/* A row that starts beside the first row of `held`. */
static View column_as_row(View view, Rect held)
{
    if (view.data)
        view.data -= (view.rect.row - held.row) * view.pitch;
    view.rect = (Rect){view.rect.frame, 0, 0, view.rect.frames, 1, held.rows};
    return view;
}

/* The held rows pass for a whole row, as a narrow tile does, and no window that is made crosses its false ends. */
static Filter turn(const Filter *filter)
{
    Filter turned = *filter;
    turned.y = filter->x;
    turned.x = filter->y;
    turned.bells[0] = filter->bells[1];
    turned.bells[1] = filter->bells[0];
    turned.height = 1;
    turned.input = column_as_row(filter->input, filter->input.rect);
    turned.output = column_as_row(filter->output, filter->input.rect);
    turned.source = column_as_row(filter->source, filter->input.rect);
    return turned;
}

void KERNEL(filter)(Device *device, const Filter *filter)
{
    Rect all = filter->output.rect;
    bool turns = can_turn(filter);
    Filter turned = turns ? turn(filter) : *filter;
    PatchKernel kernel = choose_kernel(&turned);
    if (filter->naive) {
        filter_naive(device, filter);
    } else if (!kernel.run) {
        run_patches(device, KERNEL(choose_sliding)(filter), (Patch){filter, filter}, all);
    } else if (turns) {
        int64_t first = filter->input.rect.row;
        run_patches(device, kernel, (Patch){&turned, filter, first},
                    (Rect){all.frame, 0, all.row - first, all.frames, 1, all.rows});
    } else {
        run_patches(device, kernel, (Patch){filter, filter}, all);
    }
}
