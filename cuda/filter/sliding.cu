// Percentiles of any window, as kernels/sliding.h describes. A block keeps its tile in shared memory, or in the
// filter's scratch if the window is too large for that.
#include "filter/cells.cuh"
#include "filter/filter.cuh"

extern "C" {
#include "kernels/sliding.h"
}

namespace
{

constexpr int BYTE_VALUES = 256, MOST_THREADS = 1024;
// The pivot moves by this many ranks at a time.
constexpr int GROUP = 8;

// A tile and the places of its parts, in bytes. The keys come first.
struct TileMemory {
    SlidingTile tile;
    int threads, steps; // a thread's window moves down so many rows
    unsigned stride;
    int64_t lists[2], ends, members, bytes;

    // In shared memory, the sort's counts lie where the members come later.
    TileMemory(const Filter &filter, SlidingTile tile, int threads, bool in_shared)
        : tile(tile), threads(threads), steps(divide_up(tile.rows, greatest(threads / (tile.frames * tile.columns), 1))), stride(0)
    {
        int64_t index_bytes = in_shared ? 2 : 4, cells = round_up(tile.cells + 1, 16);
        int64_t runs = in_shared ? filter_run_count(&filter) : divide_up(filter.y.side, 2) * filter.z.side * filter.x.side;
        lists[0] = cells * greatest(type_size(filter.input.type), 4);
        lists[1] = lists[0] + cells * index_bytes;
        ends = lists[1] + cells * index_bytes;
        members = ends + round_up(2 * runs * index_bytes, 32);
        bytes = round_up(members + greatest(cells, in_shared ? count_bytes() : 0), 256);
    }

    int count_bytes() const
    {
        return threads / 32 * BYTE_VALUES * sizeof(unsigned);
    }
};

template <class Index> struct alignas(2 * sizeof(Index)) RunEnds {
    Index first, beyond;
};

template <class Index> struct alignas(16) Group {
    Index places[GROUP];
};

// What a tile's keys have in common.
template <class Key> struct KeySummary {
    Key differences; // the bits in which some differ
    unsigned nans, sums[BYTE_VALUES / 32];
};

// Turns each warp's counts into where its keys go. It ends with a barrier.
__device__ void counts_to_starts(unsigned *counts, unsigned *sums)
{
    unsigned warps = blockDim.x / 32, own = 0, sum = 0;
    if (threadIdx.x < BYTE_VALUES) {
        for (int warp = 0; warp < warps; warp++)
            own += counts[warp * BYTE_VALUES + threadIdx.x];
        sum = own;
        for (int distance = 1; distance < 32; distance *= 2) {
            unsigned before = __shfl_up_sync(~0u, sum, distance);
            sum += threadIdx.x % 32 >= distance ? before : 0;
        }
        if (threadIdx.x % 32 == 31)
            sums[threadIdx.x / 32] = sum;
    }
    __syncthreads();
    if (threadIdx.x < BYTE_VALUES) {
        sum -= own;
        for (int i = 0; i < threadIdx.x / 32; i++)
            sum += sums[i];
        for (int warp = 0; warp < warps; warp++) {
            unsigned count = counts[warp * BYTE_VALUES + threadIdx.x];
            counts[warp * BYTE_VALUES + threadIdx.x] = sum;
            sum += count;
        }
    }
    __syncthreads();
}

// One stable pass of a radix sort of places. CUB's sorts of a block need the length at compile time, and registers for it.
template <class Key, class Index>
__device__ void sort_by_byte(Index *to, const Index *from, int count, const Key *keys, int byte, unsigned *counts, unsigned *sums)
{
    int lane = threadIdx.x % 32, share = (count + blockDim.x - 1) / blockDim.x * 32;
    int first = threadIdx.x / 32 * share, end = min(first + share, count);
    unsigned *own = counts + threadIdx.x / 32 * BYTE_VALUES;
    const uint8_t *bytes = reinterpret_cast<const uint8_t *>(keys) + byte;
    for (int i = lane; i < BYTE_VALUES; i += 32)
        own[i] = 0;
    __syncwarp();
#pragma unroll 4
    for (int i = first + lane; i < end; i += 32)
        atomicAdd(&own[bytes[from[i] * sizeof(Key)]], 1);
    __syncthreads();
    counts_to_starts(counts, sums);
    for (int i = first + lane; i - lane < end; i += 32) {
        unsigned place = i < end ? from[i] : 0, value = bytes[place * sizeof(Key)], peers = __ballot_sync(~0u, i < end);
#pragma unroll
        for (int bit = 1; bit < BYTE_VALUES; bit *= 2) {
            unsigned set = __ballot_sync(~0u, value & bit);
            peers &= value & bit ? set : ~set;
        }
        unsigned start = own[value], before = __popc(peers & ((1u << lane) - 1));
        __syncwarp();
        if (i < end) {
            to[start + before] = place;
            if (before == 0)
                own[value] = start + __popc(peers);
        }
        __syncwarp();
    }
    __syncthreads();
}

// One thread's window on a sorted tile.
template <class Index> struct Window {
    const Index *order, *ranks;
    const RunEnds<Index> *ends;
    const uint8_t *members; // by the distance from the corner; 0 at `span`
    int runs, pitch;
    unsigned cells, span, numbers; // the ranks from `numbers` on are NaN
    unsigned corner, pivot;
    int below, nans;

    template <class Visit> __device__ void each_rank(int spacing, Visit visit) const
    {
        for (int n = 0; n < runs; n++) {
            unsigned first = ends[n].first, beyond = ends[n].beyond, skip = (n & (spacing - 1)) * pitch;
#pragma unroll 4
            for (unsigned place = first + skip; place < beyond; place += spacing * pitch)
                visit(ranks[corner + place]);
        }
    }

    // The pivot starts where the percentile would lie if the window's ranks were evenly spread.
    __device__ void begin(unsigned place, float share)
    {
        corner = place;
        float count = 0, sum = 0, squares = 0;
        each_rank(4, [&](unsigned rank) {
            if (rank < numbers) {
                count += 1;
                sum += float(rank);
                squares = fmaf(float(rank), float(rank), squares);
            }
        });
        float mean = sum / fmaxf(count, 1), width = sqrtf(fmaxf(12 * (squares / fmaxf(count, 1) - mean * mean), 0));
        pivot = min(unsigned(fmaxf(mean + (share - 0.5f) * width, 0)), cells - 1) / GROUP * GROUP;
        below = nans = 0;
        each_rank(1, [&](unsigned rank) { below += rank < pivot; });
        if (numbers < cells)
            each_rank(1, [&](unsigned rank) { nans += rank >= numbers; });
    }

    template <bool HAS_NAN> __device__ void move_down()
    {
        const Index *here = ranks + corner;
#pragma unroll 4
        for (int n = 0; n < runs; n++) {
            RunEnds<Index> run = ends[n];
            unsigned lost = here[run.first], gained = here[run.beyond];
            below += int(gained < pivot) - int(lost < pivot);
            if (HAS_NAN)
                nans += int(gained >= numbers) - int(lost >= numbers);
        }
        corner += pitch;
    }

    // The place of the cell that has `wanted` of the window's below it.
    __device__ unsigned select(int wanted)
    {
        for (;;) {
            bool falls = below > wanted;
            pivot -= falls ? GROUP : 0;
            Group<Index> group = *reinterpret_cast<const Group<Index> *>(order + pivot);
            unsigned inside = 0;
#pragma unroll
            for (int i = 0; i < GROUP; i++)
                inside += unsigned(members[min(group.places[i] - corner, span)]) << i;
            int count = __popc(inside);
            below -= falls ? count : 0;
            if (below <= wanted && wanted < below + count) {
                for (int i = below; i < wanted; i++)
                    inside &= inside - 1;
                return order[pivot + __ffs(inside) - 1];
            }
            pivot += falls ? 0 : GROUP;
            below += falls ? 0 : count;
        }
    }
};

// Returns which of the two lists holds the places in order, and sets the summary.
template <class Key, class Index>
__device__ int sort_tile(const Filter &filter, const TileMemory &layout, char *memory, unsigned *counts, KeySummary<Key> &summary)
{
    const Key *keys = reinterpret_cast<const Key *>(memory);
    auto list = [&](int which) { return reinterpret_cast<Index *>(memory + layout.lists[which]); };
    unsigned cells = layout.tile.cells, nans = 0, place = uint64_t(threadIdx.x) * layout.stride % cells;
    unsigned jump = uint64_t(blockDim.x) * layout.stride % cells;
    Key differences = 0;
    for (unsigned i = threadIdx.x; i < cells; i += blockDim.x) {
        list(0)[i] = place;
        place += place + jump < cells ? jump : jump - cells;
        differences |= keys[i] ^ keys[0];
        nans += keys[i] == Keys<Key>::LAST;
    }
    for (int distance = 16; distance > 0; distance /= 2) {
        differences |= __shfl_xor_sync(~0u, differences, distance);
        nans += __shfl_xor_sync(~0u, nans, distance);
    }
    if (threadIdx.x % 32 == 0) {
        atomicOr(reinterpret_cast<std::conditional_t<sizeof(Key) == 8, unsigned long long, unsigned> *>(&summary.differences), differences);
        atomicAdd(&summary.nans, type_is_float(filter.input.type) ? nans : 0);
    }
    __syncthreads();
    int sorted = 0;
    for (int byte = 0; byte < sizeof(Key); byte++)
        if (summary.differences >> 8 * byte & 0xFF) {
            sort_by_byte(list(1 - sorted), list(sorted), cells, keys, byte, counts, summary.sums);
            sorted = 1 - sorted;
        }
    return sorted;
}

// Makes the tables of a sorted tile. It ends with a barrier.
template <class Index>
__device__ Window<Index> lay_window(const Filter &filter, const TileMemory &layout, char *memory, int sorted, unsigned nans)
{
    const SlidingTile &tile = layout.tile;
    const Index *order = reinterpret_cast<Index *>(memory + layout.lists[sorted]);
    Index *ranks = reinterpret_cast<Index *>(memory + layout.lists[1 - sorted]);
    auto *ends = reinterpret_cast<RunEnds<Index> *>(memory + layout.ends);
    uint8_t *members = reinterpret_cast<uint8_t *>(memory + layout.members);
    unsigned cells = tile.cells, span = (filter.z.side - 1) * tile.plane + (filter.y.side - 1) * tile.pitch + filter.x.side;
    int runs = filter_run_count(&filter);
    for (unsigned i = threadIdx.x; i < cells; i += blockDim.x)
        ranks[order[i]] = i;
    for (unsigned i = threadIdx.x; i <= span / 4; i += blockDim.x)
        reinterpret_cast<unsigned *>(members)[i] = 0;
    __syncthreads();
    for (int n = threadIdx.x / 32; n < runs; n += blockDim.x / 32) {
        CellRun run = filter_run(&filter, n);
        int first = sliding_place(&tile, run);
        if (threadIdx.x % 32 == 0)
            ends[n] = {Index(first), Index(first + run.rows * tile.pitch)};
        for (int i = threadIdx.x % 32; i < run.rows; i += 32)
            members[first + i * tile.pitch] = 1;
    }
    __syncthreads();
    return {order, ranks, ends, members, runs, tile.pitch, cells, span, cells - nans};
}

template <class Key, bool IN_SHARED>
__global__ void __launch_bounds__(MOST_THREADS)
    slide_windows(const __grid_constant__ Filter filter, CellTiles tiles, const __grid_constant__ TileMemory layout)
{
    using Index = std::conditional_t<IN_SHARED, uint16_t, uint32_t>;
    __shared__ KeySummary<Key> summary;
    const SlidingTile &tile = layout.tile;
    const Keys<Key> keys = {0, Keys<Key>::LAST};
    char *memory = IN_SHARED ? shared_memory<char>() : static_cast<char *>(filter.scratch) + blockIdx.x * layout.bytes;
    unsigned *counts = reinterpret_cast<unsigned *>(shared_memory<char>() + (IN_SHARED ? layout.members : 0));
    Key *cells = reinterpret_cast<Key *>(memory);
    int usual_rank = sliding_rank(&filter, 0), parts = (tile.rows + layout.steps - 1) / layout.steps;
    for (int64_t index = blockIdx.x; index < tiles.count; index += gridDim.x) {
        Corner corner = tiles.corner(filter.output, index);
        if (threadIdx.x == 0)
            summary.differences = summary.nans = 0;
        keys.load(cells, filter, corner.of_window(filter), tile.cells / tile.plane, tile.plane / tile.pitch, tile.pitch);
        __syncthreads();
        int sorted = sort_tile<Key, Index>(filter, layout, memory, counts, summary);
        Window<Index> window = lay_window<Index>(filter, layout, memory, sorted, summary.nans);
        for (unsigned task = threadIdx.x; task < tile.frames * parts * tile.columns; task += blockDim.x) {
            int x = task % tile.columns, top = task / tile.columns % parts * layout.steps, z = task / tile.columns / parts;
            for (int y = top; y < min(top + layout.steps, tile.rows) && output_row(filter.output, corner, z, y, x); y++) {
                if (y == top)
                    window.begin(z * tile.plane + y * tile.pitch + x, float(usual_rank + 0.5f) / filter_members(&filter));
                else if (window.numbers < window.cells)
                    window.template move_down<true>();
                else
                    window.template move_down<false>();
                int wanted = window.nans == 0 ? usual_rank : sliding_rank(&filter, window.nans);
                keys.store(filter.output, corner, z, y, x, wanted < 0 ? keys.LAST : cells[window.select(wanted)]);
            }
        }
        __syncthreads();
    }
}

// Roughly, the instructions for one element of the output.
double cost_of(const Filter &filter, const TileMemory &layout)
{
    const SlidingTile &tile = layout.tile;
    double made = double(tile.frames) * tile.rows * tile.columns, members = filter_members(&filter), runs = filter_run_count(&filter);
    double sort = (50 + 70 * double(type_size(filter.input.type))) * tile.cells + 200 * layout.threads;
    double walk = 100 + 14 * tile.cells / members * sqrt(runs / 2);
    double busy = fmax(made / layout.steps, layout.threads / 2);
    return (sort + busy * (5 * members + 2 * walk + layout.steps * (10 * runs + walk))) / made;
}

SlidingTile tile_within(const Filter &filter, int frames, int rows, int columns)
{
    const Rect &all = filter.output.rect;
    return sliding_tile(&filter, least(frames, all.frames), least(rows, all.rows), least(columns, all.columns));
}

// The way through the filter's scratch, which must not depend on the GPU or on the footprint's cells.
struct InScratch {
    static constexpr int MOST_BLOCKS = 256, TIMES_INPUT = 8, SHARED_CELLS = 4096;
    TileMemory layout;
    int64_t blocks;

    static int side(WindowAxis axis, int shortest)
    {
        return clamp(round_up(axis.side / 2, shortest), shortest, 256);
    }

    explicit InScratch(const Filter &filter)
        : layout(filter, tile_within(filter, side(filter.z, 1), side(filter.y, 32), side(filter.x, 32)), MOST_THREADS, false), blocks(0)
    {
        const SlidingTile &tile = layout.tile;
        if (tile_within(filter, 1, 8, 8).cells > SHARED_CELLS)
            blocks = least(least(CellTiles(filter, tile.frames, tile.rows, tile.columns).count, MOST_BLOCKS),
                           TIMES_INPUT * view_dense_bytes(&filter.input) / layout.bytes);
    }
};

} // namespace

int64_t filter_sliding_scratch(const Filter &filter)
{
    InScratch way(filter);
    return way.blocks * way.layout.bytes;
}

bool filter_sliding(Device *device, const Filter &filter)
{
    constexpr int SLOWNESS_OF_SCRATCH = 3, SIDES[] = {2, 4, 8, 16, 24, 32, 48, 64, 96, 128, 256, 1024, 4096};
    InScratch way(filter);
    TileMemory best = way.layout;
    const Cuda &cuda = cuda_of(device);
    double least_cost = way.blocks ? cost_of(filter, best) * SLOWNESS_OF_SCRATCH * fmax(1, double(cuda.multiprocessors) / way.blocks) : INFINITY;
    bool in_shared = false;
    for (int frames = 1; frames <= (filter.z.side > 1 ? 16 : 1); frames *= 2)
        for (int rows : SIDES)
            for (int columns : SIDES) {
                const Rect &all = filter.output.rect;
                int64_t cells = (least(frames, all.frames) + filter.z.side - 1) * (least(rows, all.rows) + filter.y.side - 1) *
                                (least(columns, all.columns) + filter.x.side - 1);
                if (cells > INT16_MAX)
                    continue;
                SlidingTile tile = tile_within(filter, frames, rows, columns);
                for (int threads = 256; threads <= MOST_THREADS; threads *= 2) {
                    TileMemory layout(filter, tile, threads, true);
                    int resident = least(cuda.shared_bytes / (layout.bytes + KIB) * threads, MOST_THREADS);
                    double cost = cost_of(filter, layout) * sqrt(double(MOST_THREADS) / resident);
                    if (cost < least_cost) {
                        least_cost = cost;
                        best = layout;
                        in_shared = true;
                    }
                }
            }
    if (!std::isfinite(least_cost))
        return false;
    best.stride = sliding_stride(best.tile.cells);
    CellTiles tiles(filter, best.tile.frames, best.tile.rows, best.tile.columns);
    with_key(filter.input.type, [&](auto key) {
        if (in_shared)
            launch(device, slide_windows<decltype(key), true>, tiles.count, best.threads, int(best.bytes), filter, tiles, best);
        else
            launch(device, slide_windows<decltype(key), false>, way.blocks, best.threads, best.count_bytes(), filter, tiles, best);
    });
    return true;
}
