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

// The slabs of a tile's lines, on their way through shared memory. All threads of the block use it alike.
struct SlabStream {
    using P = WarpTiling;

    const char *from_a, *from_b;
    unsigned a_step, b_step;
    int unfetched, stage = 0;

    __device__ SlabStream(const PackedFactor &a, const PackedFactor &b, TilePlace tile)
        : from_a(a.line(tile.batch, tile.top) + 16 * threadIdx.x),
          from_b(b.line(tile.batch, tile.left) + 16 * threadIdx.x), a_step(a.slab_bytes), b_step(b.slab_bytes),
          unfetched(a.slabs)
    {
        for (int i = 0; i < P::STAGES - 1; i++)
            fetch(i);
    }

    __device__ __forceinline__ void fetch(int into)
    {
        char *to = shared_memory<char>() + into * P::STAGE_BYTES + 16 * threadIdx.x;
        if (unfetched-- > 0) {
#pragma unroll
            for (int i = 0; i < P::FACTOR_BYTES; i += 16 * P::THREADS) {
                async_copy<16>(to + i, from_a + i);
                async_copy<16>(to + P::FACTOR_BYTES + i, from_b + i);
            }
        }
        async_commit();
        from_a += a_step;
        from_b += b_step;
    }

    // Calls multiply(y, a[STEPS], b[STEPS][ACROSS]) for each of the warp's DOWN strips of 16 rows, in the next slab.
    template <class Multiply> __device__ __forceinline__ void take(Multiply multiply)
    {
        int lane = threadIdx.x % 32;
        unsigned first = shared_address(shared_memory<char>()) + stage * P::STAGE_BYTES;
        unsigned rows = first + (P::top() + lane % 16) * LINE_BYTES;
        unsigned columns = first + P::FACTOR_BYTES + (P::left() + lane % 8 + lane / 16 * 8) * LINE_BYTES;
        async_wait_for_all_but<P::STAGES - 2>();
        __syncthreads();
        OperandB b[P::STEPS][P::ACROSS];
#pragma unroll
        for (int step = 0; step < P::STEPS; step++)
#pragma unroll
            for (int x = 0; x < P::ACROSS; x += 2)
                load_matrices(columns + 8 * x * LINE_BYTES + 16 * shuffled_chunk(lane, 2 * step + lane / 8 % 2),
                              b[step][x][0], b[step][x][1], b[step][x + 1][0], b[step][x + 1][1]);
#pragma unroll
        for (int y = 0; y < P::DOWN; y++) {
            OperandA a[P::STEPS];
#pragma unroll
            for (int step = 0; step < P::STEPS; step++)
                load_matrices(rows + 16 * y * LINE_BYTES + 16 * shuffled_chunk(lane, 2 * step + lane / 16), a[step][0],
                              a[step][1], a[step][2], a[step][3]);
            multiply(y, a, b);
            if (y == 0) // while the tensor cores are busy
                fetch(stage > 0 ? stage - 1 : P::STAGES - 1);
        }
        stage = stage + 1 < P::STAGES ? stage + 1 : 0;
    }
};

#endif
