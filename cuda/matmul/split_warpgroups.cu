// The float32 product on Hopper's float16 tensor cores: high x high + high x low + low x high. See doc/accuracy.md.
#include "matmul/pace.cuh"
#include "matmul/split.cuh"
#include "matmul/wgmma.cuh"

namespace
{

constexpr int HEIGHT = 128, NARROW = 128, WIDE = 192;
static_assert(PACKED_LINES % HEIGHT == 0 && PACKED_LINES % NARROW == 0 && PACKED_LINES % WIDE == 0);
// The tensor cores truncate as they add, so they sum only this much of k at a time.
constexpr int GROUP_DEPTH = 2 * SLAB_DEPTH;
static_assert(GROUP_DEPTH == PACKED_DEPTH);
// Shorter tiles end before the blocks have drifted far apart.
constexpr int LONGEST_UNPACED_DEPTH = 4096;

template <int WIDTH_> struct Tiling {
    static constexpr int WIDTH = WIDTH_, A_BYTES = HEIGHT * LINE_BYTES, B_BYTES = WIDTH * LINE_BYTES;
    static constexpr int STAGE_BYTES = A_BYTES + B_BYTES, STAGES = 224 * 1024 / STAGE_BYTES;
};

#if HOPPER_CODE

constexpr int LOADER_REGISTERS = 24;

template <class P>
__device__ void load_slabs(PackedFactor a, PackedFactor b, TileOrder order, Pace pace, unsigned stages,
                           StageRing<P::STAGES> ring)
{
    for (unsigned index = blockIdx.x; index < order.count; index += gridDim.x) {
        TilePlace tile = order.place(index, HEIGHT, P::WIDTH);
        pace.start(index, order.count);
        const char *from_a = a.line(tile.batch, tile.top), *from_b = b.line(tile.batch, tile.left);
#pragma unroll 1
        for (int slab = 0; slab < a.slabs; slab++, from_a += a.slab_bytes, from_b += b.slab_bytes, ring.advance()) {
            unsigned stage = stages + ring.stage * P::STAGE_BYTES, barrier = ring.full_barrier();
            ring.await_empty();
            expect_bytes(barrier, P::STAGE_BYTES);
            bulk_copy(stage, from_a, P::A_BYTES, barrier);
            bulk_copy(stage + P::A_BYTES, from_b, P::B_BYTES, barrier);
        }
    }
}

// The two workers take turns at the tensor cores, so that one adds up its sums while the other multiplies.
__device__ inline void await_turn(int worker)
{
    asm volatile("bar.sync %0, %1;" ::"r"(1 + worker), "n"(2 * WARPGROUP) : "memory");
}

__device__ inline void pass_turn(int worker)
{
    asm volatile("bar.arrive %0, %1;" ::"r"(2 - worker), "n"(2 * WARPGROUP) : "memory");
}

// Adds one group of k to `part`, which starts from zero without `keep`. `stages` is the first stage as an operand.
template <class P>
__device__ __forceinline__ void multiply_group(float (&part)[P::WIDTH / 2], bool keep, int worker, unsigned stages,
                                               StageRing<P::STAGES> &ring)
{
    constexpr int SLABS = 2, NEXT = 2, LOW = 4; // in 16 bytes along a line
    static_assert(SLABS * SLAB_DEPTH == GROUP_DEPTH);
    StageRing<P::STAGES> first = ring;
    ring.advance();
    ring.await_full_with(first);
    unsigned used[SLABS] = {first.stage, ring.stage}, a[SLABS], b[SLABS];
    ring.advance();
#pragma unroll
    for (int i = 0; i < SLABS; i++) {
        a[i] = stages + used[i] * (P::STAGE_BYTES / 16) + worker * (P::A_BYTES / 2 / 16);
        b[i] = stages + used[i] * (P::STAGE_BYTES / 16) + P::A_BYTES / 16;
    }
    await_turn(worker);
    wgmma_begin(part);
    // The small terms go first, while truncating the sum costs nothing.
#pragma unroll
    for (int i = 0; i < 2 * SLABS; i++) {
        wgmma(part, a[i / 2] + i % 2 * NEXT + LOW, b[i / 2] + i % 2 * NEXT, i > 0 || keep);
        wgmma(part, a[i / 2] + i % 2 * NEXT, b[i / 2] + i % 2 * NEXT + LOW);
    }
#pragma unroll
    for (int i = 0; i < 2 * SLABS; i++)
        wgmma(part, a[i / 2] + i % 2 * NEXT, b[i / 2] + i % 2 * NEXT);
    pass_turn(worker);
    wgmma_end(part);
    __syncwarp();
    if (threadIdx.x % 32 < SLABS)
        ring.release(threadIdx.x % 2 ? used[1] : used[0]);
}

// This must be over within the other worker's turn. Each new total lands in the register that its neighbour has just
// left, so going BACKWARDS every other time brings them all home without a copy.
template <bool BACKWARDS, int COUNT> __device__ inline void add_group(float (&total)[COUNT], float (&part)[COUNT])
{
#pragma unroll
    for (int step = 0; step < COUNT; step++) {
        int i = BACKWARDS ? COUNT - 1 - step : step;
        add_part(total[i], part[i]);
    }
}

// A thread's sums are pairs of neighbours: sum i is in row i / 2 % 2 * 8 and column i / 4 * 8 + i % 2 from its first.
// Each lane fetches a few columns' scales, and the warp shares them.
template <int COUNT> __device__ inline void unscale(float (&total)[COUNT], const Product &p, TilePlace tile, int row)
{
    float rows[2], columns[COUNT / 16];
#pragma unroll
    for (int y = 0; y < 2; y++)
        rows[y] = split_scale(matrix_line(&p.a, tile.batch, least(tile.top + row + 8 * y, p.m - 1)), 1);
#pragma unroll
    for (int i = 0; i < COUNT / 16; i++)
        columns[i] =
            split_scale(matrix_line(&p.b, tile.batch, least(tile.left + 32 * i + threadIdx.x % 32, p.n - 1)), 1);
#pragma unroll
    for (int x = 0; x < COUNT / 2; x++) {
        float column = __shfl_sync(~0u, columns[x / 8], x / 2 % 4 * 8 + threadIdx.x % 4 * 2 + x % 2);
#pragma unroll
        for (int y = 0; y < 2; y++)
            total[x / 2 * 4 + y * 2 + x % 2] *= rows[y] * column;
    }
}

template <class P>
__device__ void multiply_tiles(const Product &p, int slabs, TileOrder order, int worker, unsigned stages,
                               StageRing<P::STAGES> ring)
{
    constexpr int COUNT = P::WIDTH / 2;
    int row = (threadIdx.x - WARPGROUP) / 32 * 16 + threadIdx.x % 32 / 4, column = threadIdx.x % 4 * 2;
    if (worker == 1)
        pass_turn(worker);
    for (unsigned index = blockIdx.x; index < order.count; index += gridDim.x) {
        float total[COUNT] = {}, part[COUNT];
        if (p.resume) {
            TilePlace tile = order.place(index, HEIGHT, P::WIDTH);
            SumRuns<float, 2> stored(p, tile.batch, tile.top + row, tile.left + column);
#pragma unroll
            for (int i = 0; i < COUNT; i += 2) {
                auto run = stored.load(i / 2 % 2 * 8, i / 4 * 8);
                total[i] = run.at[0];
                total[i + 1] = run.at[1];
            }
        }
#pragma unroll
        for (float &sum : part)
            sum = 0;

#pragma unroll 2
        for (int group = 0; group < slabs * SLAB_DEPTH / GROUP_DEPTH; group++) {
            multiply_group<P>(part, group * GROUP_DEPTH % SPLIT_RUN != 0, worker, stages, ring);
            if (group % 2)
                add_group<true>(total, part);
            else
                add_group<false>(total, part);
        }
        TilePlace tile = order.place(index, HEIGHT, P::WIDTH);
        if (p.finish)
            unscale(total, p, tile, row);
        SumRuns<float, 2> stored(p, tile.batch, tile.top + row, tile.left + column);
        stored.store_all(16, P::WIDTH, [&](auto store) {
#pragma unroll
            for (int i = 0; i < COUNT; i += 2)
                store(i / 2 % 2 * 8, i / 4 * 8, {{total[i], total[i + 1]}});
        });
    }
    if (worker == 0)
        await_turn(worker);
}

#endif

template <class P>
__global__ void __launch_bounds__(TEAM_THREADS, 1)
    multiply(const __grid_constant__ Product p, PackedFactor a, PackedFactor b, TileOrder order, Pace pace)
{
#if HOPPER_CODE
    __shared__ uint64_t barriers[2 * P::STAGES];
    StageRing<P::STAGES> ring(barriers, 1, WORKER_WARPS);
    unsigned stages = swizzled_stages();
    int warpgroup = __shfl_sync(~0u, threadIdx.x / WARPGROUP, 0);
    if (warpgroup == 0) {
        become_loader<LOADER_REGISTERS>();
        if (threadIdx.x == 0)
            load_slabs<P>(a, b, order, pace, stages, ring);
    } else {
        become_worker<LOADER_REGISTERS>();
        // A shuffle keeps the compiler from working these addresses out again for every group.
        ring.barriers = __shfl_sync(~0u, ring.barriers, 0);
        multiply_tiles<P>(p, a.slabs, order, warpgroup - 1, __shfl_sync(~0u, wgmma_operand(stages), 0), ring);
    }
#endif
}

template <class P> void run(Device *device, const Product &p, int band = 12)
{
    char *scratch = static_cast<char *>(p.scratch);
    Pace pace = p.k > LONGEST_UNPACED_DEPTH ? pace_begin(device, scratch) : Pace{};
    auto [a, b] = split_pack(device, p, HEIGHT, P::WIDTH, scratch + PACE_BYTES);
    TileOrder order(p, HEIGHT, P::WIDTH, band);
    launch(device, multiply<P>, resident_blocks(device, order), TEAM_THREADS,
           P::STAGES * P::STAGE_BYTES + SWIZZLE_BYTES, p, a, b, order, pace);
}

} // namespace

// It is enough for the portable kernel too, whose tiles are the narrow ones.
int64_t product_split_scratch(const Product &p)
{
    auto bytes = [&](bool left, int tile_lines) {
        return p.batches * split_layout(nullptr, tile_lines, lines_of(p, left)).plane_bytes;
    };
    return PACE_BYTES + (p.packed ? 0 : bytes(true, HEIGHT) + greatest(bytes(false, NARROW), bytes(false, WIDE)));
}

// Both tilings give the same bits, so the choice may depend on the band.
void split_on_warpgroups(Device *device, const Product &product)
{
    if (16 * tiling_cost(device, product, HEIGHT, NARROW) < 15 * tiling_cost(device, product, HEIGHT, WIDE))
        run<Tiling<NARROW>>(device, product);
    else
        run<Tiling<WIDE>>(device, product);
}
