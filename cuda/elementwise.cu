// Kernels that treat each element on its own.
#include "each.cuh"

namespace
{

constexpr int AT_ONCE = 8;

// Every thread of the block calls this.
__device__ void count_clipped(uint64_t *clipped, unsigned count)
{
    for (int distance = 16; distance > 0; distance /= 2)
        count += __shfl_xor_sync(~0u, count, distance);
    if (clipped && count > 0 && (threadIdx.y * blockDim.x + threadIdx.x) % 32 == 0)
        atomicAdd(reinterpret_cast<unsigned long long *>(clipped), count);
}

__global__ void generate(Walk walk, const __grid_constant__ Pattern pattern, const __grid_constant__ View to,
                         uint64_t *clipped)
{
    unsigned count = 0;
    walk.each([&](int64_t frame, int64_t row, int64_t i) {
        count += element_store(view_row(&to, frame, row), to.type, i, pattern_at(&pattern, &to, frame, row, i));
    });
    count_clipped(clipped, count);
}

__global__ void convert(Walk walk, const __grid_constant__ View to, const __grid_constant__ View from,
                        uint64_t *clipped)
{
    unsigned count = 0;
    walk.each([&](int64_t frame, int64_t row, int64_t i) {
        count += element_store(view_row(&to, frame, row), to.type, i,
                               element_load(view_row(&from, frame, row), from.type, i));
    });
    count_clipped(clipped, count);
}

__global__ void __launch_bounds__(256) compare(Walk walk, const __grid_constant__ Comparison comparison)
{
    __shared__ Difference found[256];
    Difference own = {};
    walk.each([&](int64_t frame, int64_t row, int64_t i) { difference_add(&own, &comparison, frame, row, i); });
    int thread = threadIdx.y * blockDim.x + threadIdx.x;
    found[thread] = own;
    for (int half = 128; half > 0; half /= 2) {
        __syncthreads();
        if (thread < half)
            difference_merge(&found[thread], &found[thread + half]);
    }
    if (thread == 0)
        difference_merge(&comparison.slots[blockIdx.x], &found[0]);
}

__global__ void weigh(Walk walk, const __grid_constant__ Weighing work)
{
    walk.each([&](int64_t frame, int64_t row, int64_t column) { weighing_point(&work, frame, row, column); });
}

template <class T> __global__ void divide_by_shares(Walk walk, const __grid_constant__ Weighing work)
{
    walk.each_run(blockIdx.x, gridDim.x, [&](int64_t frame, int64_t row, int64_t first, int64_t end) {
        const T *__restrict__ values = reinterpret_cast<const T *>(view_row(&work.values, frame, row));
        const T *__restrict__ shares = reinterpret_cast<const T *>(view_row(&work.shares, frame, row));
        T *__restrict__ out = reinterpret_cast<T *>(view_row(&work.filter.output, frame, row));
        T numerators[AT_ONCE], denominators[AT_ONCE];
#pragma unroll
        for (int n = 0; n < AT_ONCE; n++) {
            numerators[n] = values[least(first + n * blockDim.x, end - 1)];
            denominators[n] = shares[least(first + n * blockDim.x, end - 1)];
        }
#pragma unroll
        for (int n = 0; n < AT_ONCE; n++)
            if (first + n * blockDim.x < end)
                out[first + n * blockDim.x] = numerators[n] / denominators[n];
    });
}

} // namespace

void cuda_generate(Device *device, const Pattern *pattern, const View *to, uint64_t *clipped)
{
    launch_walk(device, generate, Walk(*to), *pattern, *to, clipped);
}

void cuda_convert(Device *device, const View *to, const View *from, uint64_t *clipped)
{
    launch_walk(device, convert, Walk(*to), *to, *from, clipped);
}

void cuda_compare(Device *device, const Comparison *comparison)
{
    Walk walk(comparison->a);
    launch(device, compare, least(walk.blocks(), DIFFERENCE_SLOTS), walk.threads, 0, walk, *comparison);
}

void cuda_weigh(Device *device, const Weighing *work)
{
    const View &target = *weighing_target(work);
    const Rect &all = target.rect;
    // A thread takes several elements of a row, also of a short one.
    auto walk = [&](int64_t across) {
        return Walk(all.frames, all.rows, across, Walk::shape_for(greatest(across / AT_ONCE, least(across, 32))),
                    AT_ONCE);
    };
    if (weighing_only_divides(work))
        with_float_type(target.type, [&](auto element) {
            launch_walk(device, divide_by_shares<decltype(element)>, walk(view_samples(&target)), *work);
        });
    else
        launch_walk(device, weigh, walk(all.columns), *work);
}
