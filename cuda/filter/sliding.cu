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

// Where a tile lies, and how it tells the cells of a window.
enum Way { BOX_IN_SHARED, TABLE_IN_SHARED, TABLE_IN_SCRATCH };

Way way_in_shared(const Filter &filter, const SlidingTile &tile)
{
    bool has_small_coordinates = tile.pitch <= 128 && tile.plane / tile.pitch <= 128;
    return !filter.has_footprint && filter.z.side == 1 && has_small_coordinates ? BOX_IN_SHARED : TABLE_IN_SHARED;
}

// A tile and the places of its parts, in bytes. The keys come first.
struct TileMemory {
    SlidingTile tile;
    Way way;
    int threads, steps,
        parts;   // a thread's window moves down `steps` rows, and a column of the tile takes `parts` threads
    int rank;    // of the percentile in a window without NaN
    float share; // the same, from 0 to 1
    unsigned stride = 0;
    int64_t lists[2], ends, members, bytes;

    // In shared memory, the sort's counts lie where the members come later.
    TileMemory(const Filter &filter, SlidingTile tile, int threads, Way way)
        : tile(tile), way(way), threads(threads),
          steps(divide_up(tile.rows, greatest(threads / (tile.frames * tile.columns), 1))),
          parts(divide_up(tile.rows, steps)), rank(sliding_rank(&filter, 0)),
          share((rank + 0.5f) / filter_members(&filter))
    {
        bool in_shared = way != TABLE_IN_SCRATCH;
        int64_t index_bytes = in_shared ? 2 : 4, cells = round_up(tile.cells + 1, 16);
        int64_t runs =
            in_shared ? filter_run_count(&filter) : divide_up(filter.y.side, 2) * filter.z.side * filter.x.side;
        lists[0] = cells * greatest(type_size(filter.input.type), 4);
        lists[1] = lists[0] + cells * index_bytes;
        ends = lists[1] + cells * index_bytes;
        members = ends + round_up(2 * runs * index_bytes, 32);
        bytes =
            round_up(members + greatest(way == BOX_IN_SHARED ? 2 * cells : cells, in_shared ? count_bytes() : 0), 256);
    }

    int count_bytes() const
    {
        return threads / 32 * BYTE_VALUES * sizeof(unsigned);
    }
};

template <class Index> struct alignas(2 * sizeof(Index)) RunEnds {
    Index first, beyond;
};

// Each of the next two finds which of GROUP sorted cells lie in a window: find(rank) has a bit for each, in their
// order. The block makes its table with `lay_out`, which needs a barrier after it.

// Any footprint, by a byte for each distance from the window's corner.
template <class Index> struct ByTable {
    static constexpr int GROUP = 8;
    struct alignas(16) Group {
        Index places[GROUP];
    };
    const Index *order;
    uint8_t *table;
    unsigned span, corner;

    __device__ void lay_out(const Filter &filter, const SlidingTile &tile)
    {
        span = (filter.z.side - 1) * tile.plane + (filter.y.side - 1) * tile.pitch + filter.x.side;
        for (unsigned i = threadIdx.x; i <= span / 4; i += blockDim.x)
            reinterpret_cast<unsigned *>(table)[i] = 0;
        __syncthreads();
        for (int n = threadIdx.x / 32; n < filter_run_count(&filter); n += blockDim.x / 32) {
            CellRun run = filter_run(&filter, n);
            for (int i = threadIdx.x % 32; i < run.rows; i += 32)
                table[sliding_place(&tile, run) + i * tile.pitch] = 1;
        }
    }

    __device__ void move_to(const Filter &, unsigned place, int, int)
    {
        corner = place;
    }

    __device__ unsigned find(unsigned rank) const
    {
        Group group = *reinterpret_cast<const Group *>(order + rank);
        unsigned inside = 0;
#pragma unroll
        for (int i = 0; i < GROUP; i++)
            inside += unsigned(table[min(group.places[i] - corner, span)]) << i;
        return inside;
    }
};

// A box, by each cell's column and row in 7 bits. Four of those in a word are compared with an edge at once.
struct ByCoordinates {
    static constexpr int GROUP = 16;
    static constexpr unsigned EACH_BYTE = 0x01010101;
    const uint16_t *order;
    uint8_t *table;
    unsigned left, right, top, bottom;

    __device__ void lay_out(const Filter &, const SlidingTile &tile)
    {
        unsigned reciprocal = (1u << 24) / tile.pitch + 1;
        for (unsigned i = threadIdx.x; i < tile.cells; i += blockDim.x) {
            unsigned place = order[i], y = place * reciprocal >> 24,
                     at = i / GROUP * 2 * GROUP + i % 4 * 4 + i % GROUP / 4;
            table[at] = place - y * tile.pitch;
            table[at + GROUP] = y;
        }
    }

    __device__ void move_to(const Filter &filter, unsigned, int y, int x)
    {
        left = (128 - x) * EACH_BYTE;
        right = (127 + x + filter.x.side) * EACH_BYTE;
        top = (128 - y) * EACH_BYTE;
        bottom = (127 + y + filter.y.side) * EACH_BYTE;
    }

    __device__ unsigned find(unsigned rank) const
    {
        const auto *group = reinterpret_cast<const Vector<unsigned> *>(table + 2 * rank);
        Vector<unsigned> xs = group[0], ys = group[1];
        unsigned inside = 0;
#pragma unroll
        for (int i = 0; i < 4; i++)
            inside |=
                ((xs.at[i] + left) & (right - xs.at[i]) & (ys.at[i] + top) & (bottom - ys.at[i]) & 128 * EACH_BYTE) >>
                (7 - i);
        return inside;
    }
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

// One stable pass of a radix sort of places.
template <class Key, class Index>
__device__ void sort_by_byte(Index *to, const Index *from, int count, const Key *keys, int byte, unsigned *counts,
                             unsigned *sums)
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
template <class Index, class Members> struct Window {
    static constexpr int GROUP = Members::GROUP;
    Members members;
    const Index *ranks;
    const RunEnds<Index> *ends;
    int runs, pitch;
    unsigned cells, numbers; // the ranks from `numbers` on are NaN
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
            unsigned inside = members.find(pivot);
            int count = __popc(inside);
            below -= falls ? count : 0;
            if (below <= wanted && wanted < below + count) {
                for (int i = below; i < wanted; i++)
                    inside &= inside - 1;
                int bit = __ffs(inside) - 1;
                return members.order[pivot + (GROUP == 8 ? bit : bit / 8 * 4 + bit % 8)];
            }
            pivot += falls ? 0 : GROUP;
            below += falls ? 0 : count;
        }
    }
};

// Returns which of the two lists holds the places in order, and sets the summary.
template <class Key, class Index>
__device__ int sort_tile(const Filter &filter, const TileMemory &layout, char *memory, unsigned *counts,
                         KeySummary<Key> &summary)
{
    const Key *keys = reinterpret_cast<const Key *>(memory);
    auto list = [&](int which) { return reinterpret_cast<Index *>(memory + layout.lists[which]); };
    using Product = std::conditional_t<sizeof(Index) == 2, unsigned, uint64_t>;
    unsigned cells = layout.tile.cells, nans = 0, place = Product(threadIdx.x) * layout.stride % cells;
    unsigned jump = Product(blockDim.x) * layout.stride % cells;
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
        atomicOr(reinterpret_cast<std::conditional_t<sizeof(Key) == 8, unsigned long long, unsigned> *>(
                     &summary.differences),
                 differences);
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
template <class Index, class Members>
__device__ Window<Index, Members> lay_window(const Filter &filter, const TileMemory &layout, char *memory, int sorted,
                                             unsigned nans)
{
    const SlidingTile &tile = layout.tile;
    Members members = {reinterpret_cast<Index *>(memory + layout.lists[sorted]),
                       reinterpret_cast<uint8_t *>(memory + layout.members)};
    Index *ranks = reinterpret_cast<Index *>(memory + layout.lists[1 - sorted]);
    auto *ends = reinterpret_cast<RunEnds<Index> *>(memory + layout.ends);
    unsigned cells = tile.cells;
    int runs = filter_run_count(&filter);
    members.lay_out(filter, tile);
    for (unsigned i = threadIdx.x; i < cells; i += blockDim.x)
        ranks[members.order[i]] = i;
    for (int n = threadIdx.x; n < runs; n += blockDim.x) {
        CellRun run = filter_run(&filter, n);
        ends[n] = {Index(sliding_place(&tile, run)), Index(sliding_place(&tile, run) + run.rows * tile.pitch)};
    }
    __syncthreads();
    return {members, ranks, ends, runs, tile.pitch, cells, cells - nans};
}

template <class Key, Way WAY>
__global__ void __launch_bounds__(MOST_THREADS)
    slide_windows(const __grid_constant__ Filter filter, CellTiles tiles, const __grid_constant__ TileMemory layout)
{
    constexpr bool IN_SHARED = WAY != TABLE_IN_SCRATCH;
    using Index = std::conditional_t<IN_SHARED, uint16_t, uint32_t>;
    using Members = std::conditional_t<WAY == BOX_IN_SHARED, ByCoordinates, ByTable<Index>>;
    __shared__ KeySummary<Key> summary;
    const View &output = filter.output;
    const SlidingTile &tile = layout.tile;
    const Keys<Key> keys = {0, Keys<Key>::LAST};
    char *memory = IN_SHARED ? shared_memory<char>() : static_cast<char *>(filter.scratch) + blockIdx.x * layout.bytes;
    unsigned *counts = reinterpret_cast<unsigned *>(shared_memory<char>() + (IN_SHARED ? layout.members : 0));
    Key *cells = reinterpret_cast<Key *>(memory);
    int64_t index = blockIdx.x;
    do {
        Corner corner = tiles.corner(output, index);
        if (threadIdx.x == 0)
            summary.differences = summary.nans = 0;
        keys.load(cells, filter, corner.of_window(filter), tile.frames + filter.z.side - 1,
                  tile.rows + filter.y.side - 1, tile.pitch);
        __syncthreads();
        int sorted = sort_tile<Key, Index>(filter, layout, memory, counts, summary);
        auto window = lay_window<Index, Members>(filter, layout, memory, sorted, summary.nans);
        int rows = least(tile.rows, output.rect.row + output.rect.rows - corner.y);
        for (unsigned task = threadIdx.x; task < tile.frames * layout.parts * tile.columns; task += blockDim.x) {
            unsigned line = task / tile.columns, z = line / layout.parts;
            int x = task - line * tile.columns, y = (line - z * layout.parts) * layout.steps,
                end = min(y + layout.steps, rows);
            char *out = output_at(output, corner, z, y, x);
            if (!out)
                continue;
            window.begin(z * tile.plane + y * tile.pitch + x, layout.share);
            for (;; out += output.pitch) {
                int wanted = window.nans == 0 ? layout.rank : sliding_rank(&filter, window.nans);
                window.members.move_to(filter, window.corner, y, x);
                keys.store(out, output.type, wanted < 0 ? keys.LAST : cells[window.select(wanted)]);
                if (++y == end)
                    break;
                if (window.numbers < window.cells)
                    window.template move_down<true>();
                else
                    window.template move_down<false>();
            }
        }
        if (!IN_SHARED)
            __syncthreads();
    } while (!IN_SHARED && (index += gridDim.x) < tiles.count);
}

// Roughly, the instructions for one element of the output.
double cost_of(const Filter &filter, const TileMemory &layout)
{
    const SlidingTile &tile = layout.tile;
    double made = double(tile.frames) * tile.rows * tile.columns, members = filter_members(&filter),
           runs = filter_run_count(&filter);
    double sort = (50 + 70 * double(type_size(filter.input.type))) * tile.cells + 200 * layout.threads;
    double walk = 100 + (layout.way == BOX_IN_SHARED ? 6 : 18) * tile.cells / members * sqrt(runs / 2);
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
    static constexpr int MOST_BLOCKS = 256, BYTES_A_SAMPLE = 32, SHARED_CELLS = 4096;
    TileMemory layout;
    int64_t blocks;

    static int side(WindowAxis axis, int shortest)
    {
        return clamp(round_up(axis.side / 2, shortest), shortest, 256);
    }

    explicit InScratch(const Filter &filter)
        : layout(filter, tile_within(filter, side(filter.z, 1), side(filter.y, 32), side(filter.x, 32)), MOST_THREADS,
                 TABLE_IN_SCRATCH),
          blocks(0)
    {
        const SlidingTile &tile = layout.tile;
        if (tile_within(filter, 1, 8, 8).cells > SHARED_CELLS)
            blocks = least(least(CellTiles(filter, tile.frames, tile.rows, tile.columns).count, MOST_BLOCKS),
                           BYTES_A_SAMPLE * rect_pixels(filter.input.rect) * filter.input.channels / layout.bytes);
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
    double least_cost =
        way.blocks ? cost_of(filter, best) * SLOWNESS_OF_SCRATCH * fmax(1, double(cuda.multiprocessors) / way.blocks)
                   : INFINITY;
    for (int frames = 1; frames <= (filter.z.side > 1 ? 16 : 1); frames *= 2)
        for (int rows : SIDES)
            for (int columns : SIDES) {
                const Rect &all = filter.output.rect;
                int64_t cells = (least(frames, all.frames) + filter.z.side - 1) *
                                (least(rows, all.rows) + filter.y.side - 1) *
                                (least(columns, all.columns) + filter.x.side - 1);
                if (cells > INT16_MAX)
                    continue;
                SlidingTile tile = tile_within(filter, frames, rows, columns);
                for (int threads = 256; threads <= MOST_THREADS; threads *= 2) {
                    TileMemory layout(filter, tile, threads, way_in_shared(filter, tile));
                    int resident = least(cuda.shared_bytes / (layout.bytes + KIB) * threads, MOST_THREADS);
                    double cost = cost_of(filter, layout) * sqrt(double(MOST_THREADS) / resident);
                    if (cost < least_cost) {
                        least_cost = cost;
                        best = layout;
                    }
                }
            }
    if (!std::isfinite(least_cost))
        return false;
    best.stride = sliding_stride(best.tile.cells);
    CellTiles tiles(filter, best.tile.frames, best.tile.rows, best.tile.columns);
    with_key(filter.input.type, [&](auto key) {
        using Key = decltype(key);
        auto kernel =
            best.way == BOX_IN_SHARED ? slide_windows<Key, BOX_IN_SHARED> : slide_windows<Key, TABLE_IN_SHARED>;
        if (best.way == TABLE_IN_SCRATCH)
            launch(device, slide_windows<Key, TABLE_IN_SCRATCH>, way.blocks, best.threads, best.count_bytes(), filter,
                   tiles, best);
        else
            launch(device, kernel, tiles.count, best.threads, int(best.bytes), filter, tiles, best);
    });
    return true;
}
