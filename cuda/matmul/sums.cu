// What is done around a product: adding up its segments, scaling it, and moving the lines that are computed again.
#include "each.cuh"

namespace
{

constexpr int THREADS = 256;

// As fold_point, with several parts on their way at a time.
template <class T> __global__ void __launch_bounds__(THREADS) fold_each(Walk walk, const __grid_constant__ Fold fold)
{
    await_earlier_kernels();
    walk.each([&](int64_t, int64_t row, int64_t column) {
        double *total = reinterpret_cast<double *>(view_row(&fold.total, 0, row)) + column;
        double sum = fold.resume ? *total : 0;
#pragma unroll 16
        for (int64_t part = 0; part < fold.parts.rect.frames; part++)
            sum += reinterpret_cast<const T *>(view_row(&fold.parts, part, row))[column];
        *total = sum;
    });
}

// For few sums of many parts. A block fetches the next parts of one sum while its first thread adds up those before.
template <class T> __global__ void __launch_bounds__(THREADS) fold_long(const __grid_constant__ Fold fold)
{
    __shared__ double parts[2][THREADS];
    int64_t row = blockIdx.x / fold.total.rect.columns, column = blockIdx.x % fold.total.rect.columns;
    int64_t count = fold.parts.rect.frames;
    auto load = [&](int64_t part) {
        return part < count ? reinterpret_cast<const T *>(view_row(&fold.parts, part, row))[column] : T(-0.0);
    };
    double *total = reinterpret_cast<double *>(view_row(&fold.total, 0, row)) + column;
    double sum = fold.resume && threadIdx.x == 0 ? *total : 0;
    T next = load(threadIdx.x);
    for (int64_t first = 0; first < count; first += THREADS) {
        double *held = parts[first / THREADS % 2];
        held[threadIdx.x] = next;
        next = load(first + THREADS + threadIdx.x);
        __syncthreads();
#pragma unroll 32
        for (int i = 0; i < THREADS && threadIdx.x == 0; i++)
            sum += held[i];
    }
    if (threadIdx.x == 0)
        *total = sum;
}

__global__ void scale(Walk walk, const __grid_constant__ Scaling scaling)
{
    await_earlier_kernels();
    walk.each([&](int64_t frame, int64_t row, int64_t column) { scaling_point(&scaling, frame, row, column); });
}

__global__ void pick(Walk walk, const __grid_constant__ Picking picking)
{
    walk.each([&](int64_t frame, int64_t row, int64_t column) { picking_point(&picking, frame, row, column); });
}

__global__ void mend(Walk walk, const __grid_constant__ Mending mending)
{
    walk.each([&](int64_t frame, int64_t row, int64_t column) { mending_point(&mending, frame, row, column); });
}

} // namespace

void cuda_fold(Device *device, const Fold *fold)
{
    with_float_type(fold->parts.type, [&](auto element) {
        using T = decltype(element);
        int64_t sums = rect_pixels(fold->total.rect);
        if (sums <= 1024 && fold->parts.rect.frames >= THREADS)
            launch(device, fold_long<T>, sums, THREADS, 0, *fold);
        else
            launch_walk<EARLY>(device, fold_each<T>, Walk(fold->total, 1), *fold);
    });
}

void cuda_scale(Device *device, const Scaling *scaling)
{
    launch_walk<EARLY>(device, scale, Walk(scaling->output), *scaling);
}

void cuda_pick(Device *device, const Picking *picking)
{
    launch_walk(device, pick, Walk(picking->to, 1), *picking);
}

void cuda_mend(Device *device, const Mending *mending)
{
    launch_walk(device, mend, Walk(mending->scaling.sum, 1), *mending);
}
