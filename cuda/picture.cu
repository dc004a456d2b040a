// The kernels of `render`.
#include "each.cuh"

namespace
{

// `walk` covers one frame, and `blocks` of them share it.
__global__ void __launch_bounds__(256)
    count_digits(Walk walk, const __grid_constant__ Histogram histogram, unsigned blocks)
{
    __shared__ unsigned counts[SOUGHT * DIGITS];
    unsigned frame = blockIdx.x / blocks, thread = threadIdx.y * blockDim.x + threadIdx.x;
    Search &search = histogram.searches[frame];
    uint64_t prefixes[SOUGHT];
    memcpy(prefixes, search.prefixes, sizeof prefixes);
    for (int i = thread; i < SOUGHT * DIGITS; i += 256)
        counts[i] = 0;
    __syncthreads();
    walk.each_run(blockIdx.x % blocks, blocks, [&](int64_t, int64_t row, int64_t first, int64_t end) {
        for (int64_t i = first; i < end; i += blockDim.x)
            if (int place = histogram_place(&histogram, prefixes, view_row(&histogram.values, frame, row), i);
                place >= 0)
                atomicAdd(&counts[place], 1);
    });
    __syncthreads();
    for (int i = thread; i < SOUGHT * DIGITS; i += 256)
        if (counts[i] > 0)
            atomicAdd(reinterpret_cast<unsigned long long *>(&search.counts[i / DIGITS][i % DIGITS]), counts[i]);
}

__global__ void __launch_bounds__(256) paint(Walk walk, const __grid_constant__ Painting painting)
{
    walk.each([&](int64_t frame, int64_t row, int64_t column) { painting_point(&painting, frame, row, column); });
}

} // namespace

void cuda_histogram(Device *device, const Histogram *histogram)
{
    View frame = histogram->values;
    frame.rect.frames = 1;
    Walk walk(frame);
    int64_t blocks = least(walk.blocks(), 2048);
    launch(device, count_digits, blocks * histogram->values.rect.frames, walk.threads, 0, walk, *histogram,
           unsigned(blocks));
}

void cuda_paint(Device *device, const Painting *painting)
{
    launch_walk(device, paint, Walk(painting->output.rect), *painting);
}
