// Copies from global to shared memory that the thread does not wait for. Before Ampere they are plain copies.
#pragma once

#include "common.cuh"

// Copies `valid` bytes and fills the rest of BYTES with zeros. Both addresses are aligned to BYTES.
template <int BYTES> __device__ inline void async_copy(void *to, const void *from, int valid = BYTES)
{
#if __CUDA_ARCH__ >= 800
    unsigned address = unsigned(__cvta_generic_to_shared(to));
    if constexpr (BYTES == 16)
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(address), "l"(from), "r"(valid) : "memory");
    else
        asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(address), "l"(from), "n"(BYTES), "r"(valid)
                     : "memory");
#else
    struct alignas(BYTES) Chunk {
        int words[BYTES / 4];
    };
    if (valid == BYTES)
        *static_cast<Chunk *>(to) = *static_cast<const Chunk *>(from);
    else
        for (int i = 0; i < BYTES / 4; i++)
            static_cast<int *>(to)[i] = 4 * i < valid ? static_cast<const int *>(from)[i] : 0;
#endif
}

// Waits for this thread's copies. Other threads see them after a barrier.
__device__ inline void async_wait()
{
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}
