// Hopper's warpgroup multiply-add on float16 operands in shared memory: 64 x WIDTH sums through 16 values of k.
#pragma once
#include "matmul/hopper.cuh"

#if HOPPER_CODE

// Names 128-byte lines in the 128-byte swizzle, in groups of eight. Adding 1 moves it on by 16 bytes.
__device__ inline unsigned wgmma_operand(unsigned address)
{
    constexpr unsigned UNUSED_STRIDE = 1 << 16;
    return UNUSED_STRIDE | address % (1 << 18) / 16;
}

__device__ inline uint64_t wgmma_descriptor(unsigned operand)
{
    constexpr uint64_t SWIZZLE = uint64_t(1) << 62, GROUP_STRIDE = uint64_t(1024 / 16) << 32;
    return SWIZZLE | GROUP_STRIDE | operand;
}

// clang-format off
#define SUMS_8(i) "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3]), \
                  "+f"(sums[i + 4]), "+f"(sums[i + 5]), "+f"(sums[i + 6]), "+f"(sums[i + 7])
#define SUMS_32(i) SUMS_8(i), SUMS_8(i + 8), SUMS_8(i + 16), SUMS_8(i + 24)
#define TEN(tens) "%" #tens "0, %" #tens "1, %" #tens "2, %" #tens "3, %" #tens "4, " \
                  "%" #tens "5, %" #tens "6, %" #tens "7, %" #tens "8, %" #tens "9, "
#define SIXTY TEN() TEN(1) TEN(2) TEN(3) TEN(4) TEN(5)

// Without `keep`, the sums start from zero.
template <int COUNT> __device__ inline void wgmma(float (&sums)[COUNT], unsigned left, unsigned right, int keep = 1)
{
    uint64_t a = wgmma_descriptor(left), b = wgmma_descriptor(right);
    if constexpr (COUNT == 64)
        asm volatile("{.reg .pred keep; setp.ne.b32 keep, %66, 0; wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16 "
                     "{" SIXTY "%60, %61, %62, %63}, %64, %65, keep, 1, 1, 0, 0;}"
                     : SUMS_32(0), SUMS_32(32) : "l"(a), "l"(b), "r"(keep));
    else
        asm volatile("{.reg .pred keep; setp.ne.b32 keep, %98, 0; wgmma.mma_async.sync.aligned.m64n192k16.f32.f16.f16 "
                     "{" SIXTY TEN(6) TEN(7) TEN(8) "%90, %91, %92, %93, %94, %95}, %96, %97, keep, 1, 1, 0, 0;}"
                     : SUMS_32(0), SUMS_32(32), SUMS_32(64) : "l"(a), "l"(b), "r"(keep));
}
// clang-format on

#undef SIXTY
#undef TEN
#undef SUMS_32
#undef SUMS_8

// Keeps the compiler from moving its own use of the sums across this point.
template <int COUNT> __device__ inline void wgmma_pin(float (&sums)[COUNT])
{
#pragma unroll
    for (float &sum : sums)
        asm volatile("" : "+f"(sum)::"memory");
}

template <int COUNT> __device__ inline void wgmma_begin(float (&sums)[COUNT])
{
    wgmma_pin(sums);
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

template <int COUNT> __device__ inline void wgmma_end(float (&sums)[COUNT])
{
    asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" ::: "memory");
    wgmma_pin(sums);
}

#endif
