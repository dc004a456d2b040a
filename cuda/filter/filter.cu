// Choosing a filter's kernel, the naive one, and the edges that `keep` leaves alone.
#include "each.cuh"
#include "filter/filter.cuh"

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
    int64_t above, below, side;
    int64_t in_rows, in_frame;

    explicit Rim(const Filter &filter)
    {
        const Rect &rect = filter.output.rect;
        int64_t radius = filter.boundary_y == BOUNDARY_KEEP ? filter.radius_y : 0,
                samples = view_samples(&filter.output);
        above = clamp(radius - rect.row, 0, rect.rows);
        below = clamp(rect.row + rect.rows - (filter.height - radius), 0, rect.rows - above);
        side =
            filter.boundary_x == BOUNDARY_KEEP ? least(int64_t(filter.radius_x) * filter.output.channels, samples) : 0;
        in_rows = (above + below) * samples;
        in_frame = in_rows + rect.rows * 2 * side;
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
        row = (at - rim.in_rows) / (2 * rim.side);
        i = (at - rim.in_rows) % (2 * rim.side);
        i += i < rim.side ? 0 : samples - 2 * rim.side;
    }
    const char *in = view_row(&filter.input, frame, filter_input_row(&filter, output.rect.row + row));
    element_store(view_row(&output, frame, row), output.type, i, element_load(in, output.type, i));
}

bool is_separable(const Filter &filter)
{
    return !filter.naive && (filter.kind == FILTER_GAUSSIAN || (filter_is_box(&filter) && !filter_is_3x3(&filter)));
}

// Returns false if no tuned kernel takes the window.
bool run_tuned(Device *device, const Filter &filter)
{
    if (is_separable(filter))
        filter_separable(device, filter);
    else if (filter.kind == FILTER_MEDIAN)
        return filter_median(device, filter);
    else if (filter_is_3x3(&filter))
        filter_3x3(device, filter);
    else
        return filter_stencil(device, filter);
    return true;
}

} // namespace

int64_t cuda_filter_scratch(const Filter *filter)
{
    return is_separable(*filter) && !rect_is_empty(filter->output.rect) ? filter_separable_scratch(*filter) : 0;
}

void cuda_filter(Device *device, const Filter *filter)
{
    if (filter->naive)
        return run_naive(device, *filter, dim3(filter->block.columns, filter->block.rows));
    if (filter->steps > 1 || (filter->source.data && filter_is_3x3(filter)))
        return (filter->kind == FILTER_STENCIL ? filter_fused_stencil : filter_fused_mean)(device, *filter);
    if (!run_tuned(device, *filter))
        return run_naive(device, *filter, Walk::shape_for(view_samples(&filter->output)));
    Rim rim(*filter);
    launch(device, restore_rim, divide_up(rim.in_frame * filter->output.rect.frames, 128), 128, 0, *filter, rim);
}
