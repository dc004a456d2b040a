// The products of a modular product's planes on Hopper. A cluster of two blocks takes the upper and the lower half of
// a tile, and each block loads half of B's slab for both.
#include "matmul/modular.cuh"
#include "matmul/wgmma.cuh"

namespace
{

constexpr int PAIR = 2, HEIGHT = MODULAR_SIDE / PAIR, WIDTH = MODULAR_SIDE, STAGES = 4;
constexpr int A_BYTES = HEIGHT * LINE_BYTES, B_BYTES = WIDTH * LINE_BYTES, STAGE_BYTES = A_BYTES + B_BYTES;

#if HOPPER_CODE

#define IN_PAIRS __cluster_dims__(PAIR, 1, 1)

constexpr int LOADER_REGISTERS = 40;

__device__ inline void meet_pair()
{
    asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

__device__ inline void bulk_copy_to_both(unsigned to, const char *from, unsigned bytes, unsigned barrier)
{
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster "
                 "[%0], [%1], %2, [%3], %4;" ::"r"(to),
                 "l"(from), "r"(bytes), "r"(barrier), "h"(uint16_t(3))
                 : "memory");
}

// A stage is empty once the warps of both blocks have released it.
__device__ inline void release_in_both(const StageRing<STAGES> &ring, unsigned stage)
{
    if (threadIdx.x % 32 < PAIR)
        asm volatile("{.reg .b32 at; mapa.shared::cluster.u32 at, %0, %1; mbarrier.arrive.shared::cluster.b64 _, [at];}"
                     :
                     : "r"(ring.empty_barrier(stage)), "r"(threadIdx.x % 32)
                     : "memory");
}

__device__ void load_slabs(const PlaneProducts &planes, TileOrder order, unsigned stages, StageRing<STAGES> ring)
{
    int half = blockIdx.x % PAIR;
    for (unsigned index = blockIdx.x / PAIR; index < order.count; index += gridDim.x / PAIR) {
        TilePlace tile = order.place(index, MODULAR_SIDE, WIDTH);
        const char *a = planes.a.line(tile.batch, tile.top + half * HEIGHT);
        const char *b = planes.b.line(tile.batch, tile.left + half * WIDTH / PAIR);
#pragma unroll 1
        for (int slab = 0; slab < planes.a.slabs; slab++, a += A_BYTES, b += B_BYTES, ring.advance()) {
            unsigned stage = stages + ring.stage * STAGE_BYTES, barrier = ring.full_barrier();
            ring.await_empty();
            expect_bytes(barrier, STAGE_BYTES);
            bulk_copy(stage, a, A_BYTES, barrier);
            bulk_copy_to_both(stage + A_BYTES + half * B_BYTES / PAIR, b, B_BYTES / PAIR, barrier);
        }
    }
}

__device__ void multiply_tiles(const PlaneProducts &planes, TileOrder order, int worker, unsigned stages,
                               StageRing<STAGES> ring)
{
    int sums[WIDTH / 2] = {};
    for (unsigned index = blockIdx.x / PAIR; index < order.count; index += gridDim.x / PAIR) {
        unsigned before = 0;
#pragma unroll 1
        for (int slab = 0; slab < planes.a.slabs; slab++, before = ring.stage, ring.advance()) {
            unsigned stage = wgmma_operand(stages + ring.stage * STAGE_BYTES);
            ring.await_full();
            wgmma_fence();
#pragma unroll
            for (int k = 0; k < LINE_BYTES / 16; k += 2)
                wgmma(sums, stage + worker * (A_BYTES / 2 / 16) + k, stage + A_BYTES / 16 + k, slab > 0 || k > 0);
            wgmma_commit();
            wgmma_wait_for_all_but<1>();
            if (slab > 0)
                release_in_both(ring, before);
        }
        wgmma_wait_for_all_but<0>();
        wgmma_pin(sums);
        release_in_both(ring, before);

        TilePlace tile = order.place(index, MODULAR_SIDE, WIDTH);
        Reducer reducer = planes.reducers[unsigned(tile.batch) % planes.moduli];
        int row = blockIdx.x % PAIR * HEIGHT + (threadIdx.x - WARPGROUP) / 32 * 16;
        uint4 *to = reinterpret_cast<uint4 *>(planes.residues.patch(tile.batch, tile.top + row, tile.left));
#pragma unroll
        for (int i = 0; i < WIDTH / 2; i += 16)
            to[2 * i + threadIdx.x % 32] = {reducer.word(sums + i), reducer.word(sums + i + 4),
                                            reducer.word(sums + i + 8), reducer.word(sums + i + 12)};
    }
}

#else
#define IN_PAIRS
#endif

__global__ void IN_PAIRS __launch_bounds__(TEAM_THREADS, 1)
    multiply(const __grid_constant__ PlaneProducts planes, TileOrder order)
{
#if HOPPER_CODE
    __shared__ uint64_t barriers[2 * STAGES];
    StageRing<STAGES> ring(barriers, 1, PAIR * WORKER_WARPS);
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    meet_pair();
    unsigned stages = swizzled_stages();
    int warpgroup = __shfl_sync(~0u, threadIdx.x / WARPGROUP, 0);
    if (warpgroup == 0) {
        become_loader<LOADER_REGISTERS>();
        if (threadIdx.x == 0)
            load_slabs(planes, order, stages, ring);
    } else {
        become_worker<LOADER_REGISTERS>();
        multiply_tiles(planes, order, warpgroup - 1, stages, ring);
    }
    meet_pair(); // the other block still writes to this one's barriers
#endif
}

} // namespace

void modular_on_warpgroups(Device *device, const Product &product, const PlaneProducts &planes)
{
    TileOrder order = planes.order(product, MODULAR_SIDE, WIDTH, 8);
    launch(device, multiply, PAIR * resident_blocks(device, order, PAIR), TEAM_THREADS,
           STAGES * STAGE_BYTES + SWIZZLE_BYTES, planes, order);
}
