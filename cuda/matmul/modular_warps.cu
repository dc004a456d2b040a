// The products of a modular product's planes by mma.sync, for Ampere and later.
#include "matmul/modular.cuh"
#include "matmul/warps.cuh"

namespace
{

using P = WarpTiling;
static_assert(2 * P::SIDE == MODULAR_SIDE && 8 * P::ACROSS == Residues::PATCH_COLUMNS);

#if AMPERE_CODE

__device__ inline void multiply_add(int (&d)[4], const OperandA &a, const OperandB &b)
{
    asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
        "{%0, %1, %2, %3};"
        : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

#endif

__global__ void __launch_bounds__(P::THREADS, 2) multiply(const __grid_constant__ PlaneProducts planes, TileOrder order)
{
#if AMPERE_CODE
    TilePlace tile = order.place(blockIdx.x, P::SIDE, P::SIDE);
    int sums[P::DOWN][P::ACROSS][4] = {};
    SlabStream slabs(planes.a, planes.b, tile);
#pragma unroll 1
    for (int slab = 0; slab < planes.a.slabs; slab++)
        slabs.take([&](int y, auto &a, auto &b) {
#pragma unroll
            for (int i = 0; i < P::STEPS * P::ACROSS; i++)
                multiply_add(sums[y][i % P::ACROSS], a[i / P::ACROSS], b[i / P::ACROSS][i % P::ACROSS]);
        });
    Reducer reducer = planes.reducers[unsigned(tile.batch) % planes.moduli];
#pragma unroll
    for (int y = 0; y < P::DOWN; y++) {
        char *patch = planes.residues.patch(tile.batch, tile.top + P::top() + 16 * y, tile.left + P::left());
        reinterpret_cast<uint4 *>(patch)[threadIdx.x % 32] = {reducer.word(sums[y][0]), reducer.word(sums[y][1]),
                                                              reducer.word(sums[y][2]), reducer.word(sums[y][3])};
    }
#endif
}

} // namespace

void modular_on_warps(Device *device, const Product &product, const PlaneProducts &planes)
{
    TileOrder order = planes.order(product, P::SIDE, P::SIDE, 16);
    launch(device, multiply, order.count, P::THREADS, P::SHARED_BYTES, planes, order);
}
