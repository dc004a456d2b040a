#include "each.cuh"

namespace
{

// A thread divides only where its pixels leave a run.
template <class Word> __global__ void rearrange(Walk walk, const __grid_constant__ Rearranging work)
{
    int64_t step = work.digits[work.digit_count - 1].stride * blockDim.x;
    walk.each_run(blockIdx.x, gridDim.x, [&](int64_t frame, int64_t row, int64_t first, int64_t end) {
        Word *to = reinterpret_cast<Word *>(view_row(&work.output, frame, row)) + work.first_channel;
        PixelRun run = {};
        for (int64_t column = first; column < end; column += blockDim.x) {
            if (run.count > blockDim.x)
                run = {run.first + step, run.count - blockDim.x};
            else
                run = rearranging_run(&work, frame, row, column);
            for (int c = 0; c < work.channels; c++)
                to[column * work.output.channels + c] =
                    *reinterpret_cast<const Word *>(run.first + c * work.channel_stride);
        }
    });
}

} // namespace

void cuda_rearrange(Device *device, const Rearranging *work)
{
    const Rect &rect = work->output.rect;
    // Short rows too give each thread several pixels.
    constexpr int REPEAT = 8;
    Walk walk(rect.frames, rect.rows, rect.columns,
              Walk::shape_for(greatest(divide_up(rect.columns, REPEAT), least(rect.columns, 32))), REPEAT);
    switch (type_size(work->output.type)) {
    case 1:
        return launch_walk(device, rearrange<uint8_t>, walk, *work);
    case 2:
        return launch_walk(device, rearrange<uint16_t>, walk, *work);
    case 4:
        return launch_walk(device, rearrange<uint32_t>, walk, *work);
    default:
        return launch_walk(device, rearrange<uint64_t>, walk, *work);
    }
}
