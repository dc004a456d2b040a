#include "common.cuh"

namespace
{

constexpr int THREADS = 256;

// Moves a square of SIDE pixels through shared memory, so that both sides are read and written along rows.
template <class Word, int SIDE>
__global__ void __launch_bounds__(THREADS) transpose(View to, View from, int across, int down)
{
    Word *tile = shared_memory<Word>();
    int channels = to.channels, width = SIDE * channels, pitch = width + channels;
    int64_t left = int64_t(blockIdx.x % across) * SIDE, top = int64_t(blockIdx.x / across % down) * SIDE,
            frame = blockIdx.x / across / down;
    int rows = least(SIDE, from.rect.rows - top), columns = least(SIDE, from.rect.columns - left);
    for (int x = threadIdx.x % 32; x < columns * channels; x += 32)
#pragma unroll
        for (int y = 0; y < SIDE; y += THREADS / 32)
            if (int row = y + threadIdx.x / 32; row < rows)
                tile[row * pitch + x] =
                    reinterpret_cast<const Word *>(view_row(&from, frame, top + row))[left * channels + x];
    __syncthreads();
    for (int x = threadIdx.x % 32; x < rows * channels; x += 32) {
        const Word *in = tile + x / channels * pitch + x % channels;
#pragma unroll
        for (int y = 0; y < SIDE; y += THREADS / 32)
            if (int row = y + threadIdx.x / 32; row < columns)
                reinterpret_cast<Word *>(view_row(&to, frame, left + row))[top * channels + x] = in[row * channels];
    }
}

template <class Word, int SIDE> void run(Device *device, const View &to, const View &from)
{
    int64_t across = divide_up(from.rect.columns, SIDE), down = divide_up(from.rect.rows, SIDE);
    launch(device, transpose<Word, SIDE>, across * down * from.rect.frames, THREADS,
           SIDE * (SIDE + 1) * to.channels * sizeof(Word), to, from, int(across), int(down));
}

} // namespace

void cuda_transpose(Device *device, const View *to, const View *from)
{
    switch (type_size(to->type)) {
    case 1:
        return run<uint8_t, 64>(device, *to, *from);
    case 2:
        return run<uint16_t, 64>(device, *to, *from);
    case 4:
        return to->channels == 1 ? run<uint32_t, 64>(device, *to, *from) : run<uint32_t, 32>(device, *to, *from);
    default:
        return run<uint64_t, 32>(device, *to, *from);
    }
}
