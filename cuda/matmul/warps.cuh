// What the portable split and modular kernels share: eight warps that take a tile through the slabs of packed factors,
// by mma.sync. Kernels that use this are empty before Ampere, and are never launched there.
#pragma once
#include "matmul/packed.cuh"

// The stages fit the 99 KiB that the smaller GPUs give a block.
struct WarpTiling {
    static constexpr int SIDE = 128, THREADS = 256, STAGES = 3;
    static constexpr int FACTOR_BYTES = SIDE * LINE_BYTES, STAGE_BYTES = 2 * FACTOR_BYTES;
    static constexpr int SHARED_BYTES = STAGES * STAGE_BYTES;
    // The warps are 2 x 4. One instruction takes 16 x 8 sums through 32 bytes of k.
    static constexpr int DOWN = 4, ACROSS = 4, STEPS = LINE_BYTES / 32;

    // The warp's first row and column in the tile.
    static __device__ int top()
    {
        return threadIdx.x / 128 * 16 * DOWN;
    }

    static __device__ int left()
    {
        return threadIdx.x / 32 % 4 * 8 * ACROSS;
    }
};

#if AMPERE_CODE

using OperandA = unsigned[4];
using OperandB = unsigned[2];

__device__ inline void load_matrices(unsigned address, unsigned &a, unsigned &b, unsigned &c, unsigned &d)
{
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(a), "=r"(b), "=r"(c), "=r"(d)
                 : "r"(address)
                 : "memory");
}

// For each slab, and each of the warp's DOWN strips of 16 rows, calls multiply(slab, y, a[STEPS], b[STEPS][ACROSS]).
template <class Multiply>
__device__ __forceinline__ void each_slab(const PackedFactor &a, const PackedFactor &b, TilePlace tile,
                                          Multiply multiply)
{
    using P = WarpTiling;
    const char *from_a = a.line(tile.batch, tile.top) + 16 * threadIdx.x;
    const char *from_b = b.line(tile.batch, tile.left) + 16 * threadIdx.x;
    auto fetch = [&](int slab, int stage) {
        char *to = shared_memory<char>() + stage * P::STAGE_BYTES + 16 * threadIdx.x;
#pragma unroll
        for (int i = 0; i < P::FACTOR_BYTES && slab < a.slabs; i += 16 * P::THREADS) {
            async_copy<16>(to + i, from_a + i);
            async_copy<16>(to + P::FACTOR_BYTES + i, from_b + i);
        }
        async_commit();
        from_a += a.slab_bytes;
        from_b += b.slab_bytes;
    };
    for (int slab = 0; slab < P::STAGES - 1; slab++)
        fetch(slab, slab);

    int lane = threadIdx.x % 32;
    unsigned stages = shared_address(shared_memory<char>());
    unsigned rows = stages + (P::top() + lane % 16) * LINE_BYTES;
    unsigned columns = stages + P::FACTOR_BYTES + (P::left() + lane % 8 + lane / 16 * 8) * LINE_BYTES;
#pragma unroll 1
    for (int slab = 0, stage = 0; slab < a.slabs; slab++, stage = stage + 1 < P::STAGES ? stage + 1 : 0) {
        async_wait_for_all_but<P::STAGES - 2>();
        __syncthreads();
        OperandB of_b[P::STEPS][P::ACROSS];
#pragma unroll
        for (int step = 0; step < P::STEPS; step++)
#pragma unroll
            for (int x = 0; x < P::ACROSS; x += 2)
                load_matrices(columns + stage * P::STAGE_BYTES + 8 * x * LINE_BYTES +
                                  16 * shuffled_chunk(lane, 2 * step + lane / 8 % 2),
                              of_b[step][x][0], of_b[step][x][1], of_b[step][x + 1][0], of_b[step][x + 1][1]);
#pragma unroll
        for (int y = 0; y < P::DOWN; y++) {
            OperandA of_a[P::STEPS];
#pragma unroll
            for (int step = 0; step < P::STEPS; step++)
                load_matrices(rows + stage * P::STAGE_BYTES + 16 * y * LINE_BYTES +
                                  16 * shuffled_chunk(lane, 2 * step + lane / 16),
                              of_a[step][0], of_a[step][1], of_a[step][2], of_a[step][3]);
            multiply(slab, y, of_a, of_b);
            if (y == 0) // while the tensor cores are busy
                fetch(slab + P::STAGES - 1, stage > 0 ? stage - 1 : P::STAGES - 1);
        }
    }
}

#endif
