// Stencils with many weights. A thread makes a stretch of one row, and slides a row of weights over values that it
// holds in registers. The lanes of a warp take different rows, so that their vectors lie in different banks.
#include "filter/cells.cuh"
#include "filter/filter.cuh"

namespace
{

constexpr int THREADS = 256, ROWS = 32, EACH = 16, WIDTH = EACH * THREADS / ROWS;

// The window is taken a few rows of one frame at a time. Their weights come first in shared memory.
struct Slab {
    int rows, weight_pitch, pitch;
    int64_t bytes;

    Slab(const Filter &filter, int64_t most_bytes)
    {
        int size = type_size(filter.input.type), vector = 16 / size;
        weight_pitch = round_up(filter.x.side, vector);
        pitch = ((WIDTH + weight_pitch) / vector | 1) * vector;
        rows = clamp((most_bytes / size - (ROWS - 1) * pitch) / (pitch + weight_pitch), 1, filter.y.side);
        rows = divide_up(filter.y.side, divide_up(filter.y.side, rows));
        bytes = ((ROWS - 1 + rows) * int64_t(pitch) + rows * weight_pitch) * size;
    }
};

template <class T> __device__ void add_row(T (&sums)[EACH], const T *values, const T *weights, int count)
{
    constexpr int V = VECTOR<T>;
    T held[EACH + V];
    auto take = [&](int at, int from) {
        Vector<T> vector = *reinterpret_cast<const Vector<T> *>(values + from);
#pragma unroll
        for (int i = 0; i < V; i++)
            held[(at + i) % (EACH + V)] = vector.at[i];
    };
#pragma unroll
    for (int i = 0; i < EACH; i += V)
        take(i, i);
    for (int first = 0;; first += EACH + V) {
#pragma unroll
        for (int t = 0; t < EACH + V; t += V) {
            if (first + t == count)
                return;
            take(t + EACH, first + t + EACH);
            Vector<T> some = *reinterpret_cast<const Vector<T> *>(weights + first + t);
#pragma unroll
            for (int j = 0; j < V; j++)
                if (some.at[j] != 0) {
#pragma unroll
                    for (int i = 0; i < EACH; i++)
                        sums[i] = fma(some.at[j], held[(t + j + i) % (EACH + V)], sums[i]);
                }
        }
    }
}

template <class T>
__global__ void __launch_bounds__(THREADS, 16 / sizeof(T))
    correlate_rows(const __grid_constant__ Filter filter, CellTiles tiles, Slab slab)
{
    T *weights = shared_memory<T>(), *cells = weights + slab.rows * slab.weight_pitch, sums[EACH] = {};
    const View &output = filter.output;
    Corner corner = tiles.corner(output, blockIdx.x), window = corner.of_window(filter);
    T *own = cells + threadIdx.x % ROWS * slab.pitch + threadIdx.x / ROWS * EACH;
    bool is_wanted = corner.x + threadIdx.x / ROWS * EACH < output.rect.columns;
    for (int z = 0, taken = 0; z < filter.z.side; z++)
        for (int top = 0; top < filter.y.side; top += slab.rows) {
            int rows = min(slab.rows, filter.y.side - top);
            for (int i = threadIdx.x; i < rows * slab.weight_pitch; i += THREADS)
                weights[i] = 0;
            visit_cells<T>(filter, {window.z + z, window.y + top, window.x, window.channel}, 1, ROWS + rows - 1,
                           WIDTH + filter.x.side - 1,
                           [&](unsigned y, unsigned x, T value) { cells[y * slab.pitch + x] = value; });
            __syncthreads();
            for (int placed = THREADS; placed == THREADS; taken += placed) {
                Tap tap = taken + threadIdx.x < filter.tap_count ? filter.taps[taken + threadIdx.x] : Tap{UINT16_MAX};
                bool is_here = tap.frame == z && tap.row < top + rows;
                if (is_here)
                    weights[(tap.row - top) * slab.weight_pitch + tap.column] = T(tap.weight);
                placed = __syncthreads_count(is_here);
            }
            for (int y = 0; y < rows && is_wanted; y++)
                add_row(sums, own + y * slab.pitch, weights + y * slab.weight_pitch, slab.weight_pitch);
            __syncthreads();
        }
#pragma unroll
    for (int i = 0; i < EACH; i++)
        own[i] = sums[i];
    __syncthreads();
    int x = threadIdx.x % WIDTH;
    int64_t i = (corner.x + x) * output.channels + corner.channel;
    for (int y = threadIdx.x / WIDTH; y < ROWS; y += THREADS / WIDTH)
        if (char *out = output_at(output, corner, 0, y, x)) {
            T sum = cells[y * slab.pitch + x];
            if (filter.source.data)
                sum +=
                    static_cast<const T *>(filter_source_row(&filter, corner.z - output.rect.frame, corner.y + y))[i];
            *reinterpret_cast<T *>(out) = sum;
        }
}

} // namespace

bool filter_dense(Device *device, const Filter &filter)
{
    constexpr int FEWEST_ROWS = 8;
    Slab slab(filter, PLAIN_SHARED_BYTES / 4 * type_size(filter.input.type));
    if (slab.rows < least(FEWEST_ROWS, filter.y.side) || slab.bytes > cuda_of(device).shared_bytes)
        slab = Slab(filter, cuda_of(device).shared_bytes);
    if (slab.bytes > cuda_of(device).shared_bytes)
        return false;
    CellTiles tiles(filter, 1, ROWS, WIDTH);
    with_float_type(filter.input.type, [&](auto element) {
        launch(device, correlate_rows<decltype(element)>, tiles.count, THREADS, int(slab.bytes), filter, tiles, slab);
    });
    return true;
}
