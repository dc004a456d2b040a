#include "each.cuh"

namespace
{

template <Type TYPE, int CHANNELS> __global__ void resize(Walk walk, const __grid_constant__ Resizing work)
{
    walk.each(
        [&](int64_t frame, int64_t row, int64_t column) { resizing_point(&work, TYPE, CHANNELS, frame, row, column); });
}

template <Type TYPE> void run(Device *device, const Resizing &work)
{
    // Where the rows are many, a thread takes several pixels of one, and finds that row once.
    const Rect &rect = work.output.rect;
    int repeat = rect_pixels(rect) >= 4 * MIB ? 4 : 1;
    Walk walk(rect.frames, rect.rows, rect.columns, Walk::shape_for(rect.columns), repeat);
    switch (work.input.channels) {
    case 1:
        return launch_walk(device, resize<TYPE, 1>, walk, work);
    case 2:
        return launch_walk(device, resize<TYPE, 2>, walk, work);
    case 3:
        return launch_walk(device, resize<TYPE, 3>, walk, work);
    default:
        return launch_walk(device, resize<TYPE, 4>, walk, work);
    }
}

} // namespace

void cuda_resize(Device *device, const Resizing *work)
{
    with_type(work->input.type, [&](auto element) { run<TYPE_OF<decltype(element)>>(device, *work); });
}
