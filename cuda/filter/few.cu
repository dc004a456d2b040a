// Percentiles of a few cells under any footprint. Each thread sorts a window in registers.
#include "filter/cells.cuh"
#include "filter/filter.cuh"
#include "filter/order.cuh"

extern "C" {
#include "kernels/sliding.h"
}

namespace
{

constexpr int THREADS = 256, TILE_CELLS = 2048, MOST_MEMBERS = 32;

template <class Key, int N>
__global__ void __launch_bounds__(THREADS)
    sort_windows(const __grid_constant__ Filter filter, CellTiles tiles, SlidingTile tile)
{
    __shared__ int places[N], ranks[N + 1]; // the second by the count of NaN
    Key *cells = shared_memory<Key>();
    const Keys<Key> keys = {0, Keys<Key>::LAST};
    int members = filter_members(&filter);
    if (threadIdx.x <= N)
        ranks[threadIdx.x] = threadIdx.x <= members ? sliding_rank(&filter, threadIdx.x) : -1;
    if (threadIdx.x < N)
        places[threadIdx.x] = 0;
    for (int n = 0, left = threadIdx.x; threadIdx.x < members && left >= 0; n++) {
        CellRun run = filter_run(&filter, n);
        places[threadIdx.x] = sliding_place(&tile, run) + left * tile.pitch;
        left -= run.rows;
    }
    Corner corner = tiles.corner(filter.output, blockIdx.x);
    keys.load(cells, filter, corner.of_window(filter), tile.cells / tile.plane, tile.plane / tile.pitch, tile.pitch);
    __syncthreads();
    for (unsigned i = threadIdx.x; i < tile.frames * tile.rows * tile.columns; i += THREADS) {
        unsigned line = i / tile.columns, x = i - line * tile.columns, z = line / tile.rows, y = line - z * tile.rows;
        const Key *first = cells + z * tile.plane + y * tile.pitch + x;
        Key window[N], found = keys.LAST;
        int nans = members - N;
#pragma unroll
        for (int n = 0; n < N; n++) {
            window[n] = n < members ? first[places[n]] : keys.LAST;
            nans += window[n] == keys.LAST;
        }
        Sorted<Key, N> sorted = sort<N>(window, 1);
        int rank = ranks[type_is_float(filter.input.type) ? nans : 0];
#pragma unroll
        for (int n = 0; n < N; n++)
            found = n == rank ? sorted.at[n] : found;
        if (char *out = output_at(filter.output, corner, z, y, x))
            keys.store(out, filter.output.type, found);
    }
}

} // namespace

bool filter_few(Device *device, const Filter &filter)
{
    const Rect &all = filter.output.rect;
    int members = filter_members(&filter), frames = filter.z.side > 1 ? least(all.frames, 4) : 1;
    int rows = least(all.rows, TILE_CELLS / frames / least(all.columns, 64));
    SlidingTile tile = sliding_tile(&filter, frames, rows, least(all.columns, TILE_CELLS / frames / rows));
    int64_t bytes = tile.cells * greatest(type_size(filter.input.type), 4);
    if (members > MOST_MEMBERS || filter_cells(&filter) > TILE_CELLS || bytes + KIB > PLAIN_SHARED_BYTES)
        return false;
    CellTiles tiles(filter, tile.frames, tile.rows, tile.columns);
    with_key(filter.input.type, [&](auto key) {
        using Key = decltype(key);
        auto kernel = members <= 9    ? sort_windows<Key, 9>
                      : members <= 16 ? sort_windows<Key, 16>
                                      : sort_windows<Key, MOST_MEMBERS>;
        launch(device, kernel, tiles.count, THREADS, int(bytes), filter, tiles, tile);
    });
    return true;
}
