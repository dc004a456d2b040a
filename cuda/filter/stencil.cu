// Stencils with few weights, from a tile in shared memory. A thread runs the taps for a short column of sums.
#include "filter/filter.cuh"

namespace
{

constexpr int THREADS = 256, WIDTH = 128, ROWS_EACH = 16, ROWS = ROWS_EACH * THREADS / WIDTH;

template <class T>
__global__ void __launch_bounds__(THREADS)
    correlate(const __grid_constant__ Filter filter, FilterTiles tiles, TileMargins margins)
{
    FilterTile tile = tiles.tile();
    const View &output = filter.output;
    int pitch = margins.pitch, x = threadIdx.x % WIDTH, y = threadIdx.x / WIDTH * ROWS_EACH;
    const T *corner = margins.load<T>(filter, tiles) + y * pitch + x;
    if (tile.first + x >= view_samples(&output))
        return;

    T sums[ROWS_EACH] = {};
#pragma unroll 2
    for (int t = 0; t < filter.tap_count; t++) {
        Tap tap = filter.taps[t];
        const T *from = corner + tap.row * pitch + tap.column * output.channels;
        T weight = T(tap.weight);
#pragma unroll
        for (int i = 0; i < ROWS_EACH; i++)
            sums[i] = fma(weight, from[i * pitch], sums[i]);
    }
    int64_t row = tile.top + y - output.rect.row;
#pragma unroll
    for (int i = 0; i < ROWS_EACH; i++)
        if (filter.source.data && row + i < output.rect.rows)
            sums[i] += reinterpret_cast<const T *>(
                view_row(&filter.source, tile.frame, tile.top + y + i - filter.source.rect.row))[tile.first + x];
#pragma unroll
    for (int i = 0; i < ROWS_EACH; i++)
        if (row + i < output.rect.rows)
            reinterpret_cast<T *>(view_row(&output, tile.frame, row + i))[tile.first + x] = sums[i];
}

} // namespace

bool filter_stencil(Device *device, const Filter &filter)
{
    TileMargins margins(filter, ROWS, WIDTH);
    if (margins.bytes > cuda_of(device).shared_bytes)
        return false;
    FilterTiles tiles(filter, ROWS, WIDTH);
    with_float_type(filter.input.type, [&](auto element) {
        launch(device, correlate<decltype(element)>, tiles.count, THREADS, int(margins.bytes), filter, tiles, margins);
    });
    return true;
}
