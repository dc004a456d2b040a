// Choosing a filter's kernel, the naive one, and the edges that `keep` leaves alone.
#include "each.cuh"
#include "filter/filter.cuh"

#include <initializer_list>

extern "C" {
#include "kernels/filter_point.h"
}

namespace
{

__global__ void __launch_bounds__(1024) filter_naive(Walk walk, const __grid_constant__ Filter filter)
{
    walk.each([&](int64_t frame, int64_t row, int64_t i) { filter_point(&filter, frame, row, i); });
}

void run_naive(Device *device, const Filter &filter, dim3 block)
{
    const View &output = filter.output;
    launch_walk(device, filter_naive, Walk(output.rect.frames, output.rect.rows, view_samples(&output), block, 1),
                filter);
}

// The output's kept cells: whole rows at the top and bottom, and both ends of every row.
struct Rim {
    int64_t above, below, left, ends; // the last two in elements of a row
    int64_t in_rows, in_frame;

    explicit Rim(const Filter &filter)
    {
        const Rect &rect = filter.output.rect;
        bool keeps_rows = filter.y.boundary == BOUNDARY_KEEP, keeps_columns = filter.x.boundary == BOUNDARY_KEEP;
        int64_t samples = view_samples(&filter.output);
        above = keeps_rows ? clamp(filter.y.before - rect.row, 0, rect.rows) : 0;
        below = keeps_rows
                    ? clamp(rect.row + rect.rows - (filter.height - window_after(filter.y)), 0, rect.rows - above)
                    : 0;
        left = keeps_columns ? least(filter.x.before, rect.columns) * filter.output.channels : 0;
        ends = keeps_columns ? least(filter.x.side - 1, rect.columns) * filter.output.channels : 0;
        in_rows = (above + below) * samples;
        in_frame = in_rows + rect.rows * ends;
    }
};

__global__ void restore_rim(const __grid_constant__ Filter filter, Rim rim)
{
    const View &output = filter.output;
    int64_t index = blockIdx.x * int64_t(blockDim.x) + threadIdx.x, frame = index / rim.in_frame,
            at = index % rim.in_frame;
    int64_t samples = view_samples(&output), row, i;
    if (frame >= output.rect.frames)
        return;
    if (at < rim.in_rows) {
        row = at / samples;
        i = at % samples;
        row += row < rim.above ? 0 : output.rect.rows - rim.above - rim.below;
    } else {
        row = (at - rim.in_rows) / rim.ends;
        i = (at - rim.in_rows) % rim.ends;
        i += i < rim.left ? 0 : samples - rim.ends;
    }
    const char *in = filter_input_line(&filter, output.rect.frame + frame, output.rect.row + row);
    element_store(view_row(&output, frame, row), output.type, i, element_load(in, output.type, i));
}

void restore_kept(Device *device, const Filter &filter)
{
    const Rect &all = filter.output.rect;
    Rim rim(filter);
    launch(device, restore_rim, divide_up(rim.in_frame * all.frames, 128), 128, 0, filter, rim);
    for (Rect kept : {rect_with_frames(all, 0, filter.z.before),
                      rect_with_frames(all, filter.depth - window_after(filter.z), filter.depth)}) {
        kept = rect_intersect(kept, all);
        if (filter.z.boundary == BOUNDARY_KEEP && !rect_is_empty(kept)) {
            View to = view_part(&filter.output, kept), from = view_part(&filter.input, kept);
            device->backend->move(device, &to, &from);
        }
    }
}

// Tiles would be nearly empty.
bool is_too_narrow(const Filter &filter)
{
    constexpr int FEWEST_SAMPLES = 4, MOST_BOX_CELLS = 64;
    if (view_samples(&filter.input) >= FEWEST_SAMPLES || filter.kind == FILTER_PERCENTILE)
        return false;
    return !filter_is_separable(&filter) || filter_cells(&filter) <= MOST_BOX_CELLS;
}

bool goes_by_lines(const Filter &filter)
{
    if (filter.naive || !filter_is_separable(&filter) || (filter_is_extreme(&filter) && filter.omits_nan))
        return false;
    return filter.kind == FILTER_GAUSSIAN || !filter_is_3x3(&filter);
}

bool only_goes_down(const Filter &filter)
{
    return filter.kind == FILTER_GAUSSIAN && filter.x.side == 1 && !filter.omits_nan;
}

bool run_percentile(Device *device, const Filter &filter)
{
    bool is_wide = view_samples(&filter.input) >= 32;
    if (filter_is_median(&filter) &&
        (filter_is_3x3x3(&filter) ? filter_3x3x3(device, filter) : is_wide && filter_median(device, filter)))
        return true;
    return filter_few(device, filter) || filter_sliding(device, filter);
}

// A list of taps costs about as much for each as a dense window does for six cells.
bool run_stencil(Device *device, const Filter &filter)
{
    constexpr int FEW_TAPS = 25;
    bool is_sparse = filter.z.side == 1 && (filter.tap_count <= FEW_TAPS || filter.x.side < 3 ||
                                            6 * filter.tap_count < filter_cells(&filter));
    return (is_sparse && filter_stencil(device, filter)) || filter_dense(device, filter);
}

// Returns false if no tuned kernel takes the window.
bool run_tuned(Device *device, const Filter &filter)
{
    if (only_goes_down(filter))
        filter_down(device, filter);
    else if (is_too_narrow(filter))
        return false;
    else if (goes_by_lines(filter))
        filter_separable(device, filter);
    else if (filter.kind == FILTER_PERCENTILE)
        return run_percentile(device, filter);
    else if (filter_is_3x3(&filter))
        filter_3x3(device, filter);
    else if (filter_is_extreme(&filter))
        filter_extreme(device, filter);
    else
        return filter_is_3x3x3(&filter) ? filter_3x3x3(device, filter) : run_stencil(device, filter);
    return true;
}

} // namespace

int64_t cuda_filter_scratch(const Filter *filter)
{
    if (filter->naive || rect_is_empty(filter->output.rect) || only_goes_down(*filter) || is_too_narrow(*filter))
        return 0;
    if (filter->kind == FILTER_PERCENTILE)
        return filter_sliding_scratch(*filter);
    return goes_by_lines(*filter) ? filter_separable_scratch(*filter) : 0;
}

bool cuda_filter_omits(const Filter *filter)
{
    return goes_by_lines(*filter) && !filter_is_mean_3x3(filter) && !is_too_narrow(*filter) &&
           filter_separable_omits(*filter);
}

void cuda_filter(Device *device, const Filter *filter)
{
    if (filter->naive)
        return run_naive(device, *filter, dim3(filter->block.columns, filter->block.rows));
    if (filter->steps > 1 || (filter->source.data && filter_is_3x3(filter)))
        return (filter->kind == FILTER_STENCIL ? filter_fused_stencil : filter_fused_mean)(device, *filter);
    if (run_tuned(device, *filter))
        restore_kept(device, *filter);
    else
        run_naive(device, *filter, Walk::shape_for(view_samples(&filter->output)));
}
