// Copies from global to shared memory that the thread does not wait for. Before Ampere they are plain copies.
#pragma once

#include "common.cuh"

// Copies `valid` bytes and fills the rest of BYTES with zeros. Both addresses are aligned to BYTES.
template <int BYTES> __device__ inline void async_copy(void *to, const void *from, int valid = BYTES)
{
#if AMPERE_CODE
    unsigned address = shared_address(to);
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

#if AMPERE_CODE
// The cache's policy for what is read once, so that it does not push out everything else.
__device__ inline uint64_t evict_first()
{
    uint64_t policy;
    asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(policy));
    return policy;
}
#endif

// 16 bytes, under that policy.
__device__ inline void async_copy_once(void *to, const void *from)
{
#if AMPERE_CODE
    asm volatile("cp.async.cg.shared.global.L2::cache_hint [%0], [%1], 16, %2;" ::"r"(shared_address(to)), "l"(from),
                 "l"(evict_first())
                 : "memory");
#else
    async_copy<16>(to, from);
#endif
}

// Makes a group of this thread's copies since the last.
__device__ inline void async_commit()
{
#if AMPERE_CODE
    asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

template <int GROUPS> __device__ inline void async_wait_for_all_but()
{
#if AMPERE_CODE
    asm volatile("cp.async.wait_group %0;" ::"n"(GROUPS) : "memory");
#endif
}

// Waits for this thread's copies. Other threads see them after a barrier.
__device__ inline void async_wait()
{
#if AMPERE_CODE
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}
