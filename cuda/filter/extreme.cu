// The least or greatest under any footprint. A tile's cells become the least of 2, 4, 8... cells from each one down,
// and two of those cover a run of the footprint.
#include "filter/cells.cuh"
#include "filter/filter.cuh"

namespace
{

constexpr int THREADS = 256, SIDE = 64, EACH = SIDE * SIDE / THREADS;

// In place: each stretch is read whole before it is written, and needs only itself and later ones.
template <class Key> __device__ void double_spans(Key *cells, int count, int distance)
{
    constexpr int AT_ONCE = 8;
    for (int first = 0; first < count - distance; first += AT_ONCE * THREADS) {
        Key both[AT_ONCE];
#pragma unroll
        for (int n = 0, i = first + threadIdx.x; n < AT_ONCE; n++, i += THREADS)
            if (i < count - distance)
                both[n] = min(cells[i], cells[i + distance]);
        __syncthreads();
#pragma unroll
        for (int n = 0, i = first + threadIdx.x; n < AT_ONCE; n++, i += THREADS)
            if (i < count - distance)
                cells[i] = both[n];
    }
    __syncthreads();
}

// A large window is taken in pieces of at most `piece` cells a side, and a frame at a time.
template <class Key>
__global__ void __launch_bounds__(THREADS, 16 / sizeof(Key))
    least_under_runs(const __grid_constant__ Filter filter, CellTiles tiles, Keys<Key> keys, int piece)
{
    Key *cells = shared_memory<Key>(), found[EACH];
    Corner corner = tiles.corner(filter.output, blockIdx.x), window = corner.of_window(filter);
    int x = threadIdx.x % SIDE, y = threadIdx.x / SIDE * EACH, count = filter_run_count(&filter);
#pragma unroll
    for (Key &key : found)
        key = keys.LAST;
    for (int first = 0, end = 0; first < count; first = end) {
        CellRun start = filter_run(&filter, first);
        int columns = min(piece, filter.x.side - start.column), pitch = SIDE + columns - 1;
        for (CellRun run; end < count && (run = filter_run(&filter, end)).frame == start.frame &&
                          run.column < start.column + columns;)
            end++;
        for (int top = 0; top < filter.y.side; top += piece) {
            int rows = min(piece, filter.y.side - top), height = SIDE + rows - 1;
            __syncthreads();
            keys.load(cells, filter, {window.z + start.frame, window.y + top, window.x + start.column, window.channel},
                      1, height, pitch);
            __syncthreads();
            for (int span = 1, longest = 1; span <= longest; span *= 2) {
                if (span > 1)
                    double_spans(cells, height * pitch, span / 2 * pitch);
                for (int n = first; n < end; n++) {
                    CellRun run = filter_run(&filter, n);
                    int from = max(run.row - top, 0), length = min(run.row + run.rows - top, rows) - from;
                    longest = max(longest, length);
                    if (length < span || length >= 2 * span)
                        continue;
                    const Key *upper = cells + (y + from) * pitch + x + run.column - start.column;
                    const Key *lower = upper + (length - span) * pitch;
#pragma unroll
                    for (int i = 0; i < EACH; i++)
                        found[i] = min(found[i], min(upper[i * pitch], lower[i * pitch]));
                }
            }
        }
    }
#pragma unroll
    for (int i = 0; i < EACH; i++)
        if (char *out = output_at(filter.output, corner, 0, y + i, x))
            keys.store(out, filter.output.type, found[i]);
}

} // namespace

void filter_extreme(Device *device, const Filter &filter)
{
    with_key(filter.input.type, [&](auto key) {
        using Key = decltype(key);
        auto bytes = [&](int piece) {
            return int((SIDE + least(piece, filter.y.side) - 1) * (SIDE + least(piece, filter.x.side) - 1) *
                       sizeof key);
        };
        int piece = SIDE;
        while (bytes(piece) > cuda_of(device).shared_bytes)
            piece /= 2;
        Keys<Key> keys = {filter.kind == FILTER_DILATE ? Keys<Key>::LAST : 0, filter.omits_nan ? Keys<Key>::LAST : 0};
        CellTiles tiles(filter, 1, SIDE, SIDE);
        launch(device, least_under_runs<Key>, tiles.count, THREADS, bytes(piece), filter, tiles, keys, piece);
    });
}
