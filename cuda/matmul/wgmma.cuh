// Hopper's warpgroup multiply-add, of 64 x WIDTH sums through 32 bytes of k, and the bulk copies that bring its
// operands to shared memory.
#pragma once
#include "matmul/team.cuh"

constexpr int SWIZZLE_BYTES = 1024;

#if HOPPER_CODE

// The block's shared memory, which has SWIZZLE_BYTES to spare, aligned as the swizzle needs.
__device__ inline unsigned swizzled_stages()
{
    return (shared_address(shared_memory<char>()) + SWIZZLE_BYTES - 1) / SWIZZLE_BYTES * SWIZZLE_BYTES;
}

__device__ inline void expect_bytes(unsigned barrier, unsigned bytes)
{
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes) : "memory");
}

__device__ inline void bulk_copy(unsigned to, const char *from, unsigned bytes, unsigned barrier)
{
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(to),
                 "l"(from), "r"(bytes), "r"(barrier)
                 : "memory");
}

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
#define SUMS_8(as, i) as(sums[i]), as(sums[i + 1]), as(sums[i + 2]), as(sums[i + 3]), \
                      as(sums[i + 4]), as(sums[i + 5]), as(sums[i + 6]), as(sums[i + 7])
#define SUMS_32(as, i) SUMS_8(as, i), SUMS_8(as, i + 8), SUMS_8(as, i + 16), SUMS_8(as, i + 24)
#define TEN(tens) "%" #tens "0, %" #tens "1, %" #tens "2, %" #tens "3, %" #tens "4, " \
                  "%" #tens "5, %" #tens "6, %" #tens "7, %" #tens "8, %" #tens "9, "
#define SIXTY TEN() TEN(1) TEN(2) TEN(3) TEN(4) TEN(5)

// Of float16. Without `keep`, the sums start from zero.
template <int COUNT> __device__ inline void wgmma(float (&sums)[COUNT], unsigned left, unsigned right, int keep = 1)
{
    uint64_t a = wgmma_descriptor(left), b = wgmma_descriptor(right);
    if constexpr (COUNT == 64)
        asm volatile("{.reg .pred keep; setp.ne.b32 keep, %66, 0; wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16 "
                     "{" SIXTY "%60, %61, %62, %63}, %64, %65, keep, 1, 1, 0, 0;}"
                     : SUMS_32("+f", 0), SUMS_32("+f", 32) : "l"(a), "l"(b), "r"(keep));
    else
        asm volatile("{.reg .pred keep; setp.ne.b32 keep, %98, 0; wgmma.mma_async.sync.aligned.m64n192k16.f32.f16.f16 "
                     "{" SIXTY TEN(6) TEN(7) TEN(8) "%90, %91, %92, %93, %94, %95}, %96, %97, keep, 1, 1, 0, 0;}"
                     : SUMS_32("+f", 0), SUMS_32("+f", 32), SUMS_32("+f", 64) : "l"(a), "l"(b), "r"(keep));
}

// Of int8.
__device__ inline void wgmma(int (&sums)[128], unsigned left, unsigned right, int keep)
{
    uint64_t a = wgmma_descriptor(left), b = wgmma_descriptor(right);
    asm volatile("{.reg .pred keep; setp.ne.b32 keep, %130, 0; wgmma.mma_async.sync.aligned.m64n256k32.s32.s8.s8 "
                 "{" SIXTY TEN(6) TEN(7) TEN(8) TEN(9) TEN(10) TEN(11)
                 "%120, %121, %122, %123, %124, %125, %126, %127}, %128, %129, keep;}"
                 : SUMS_32("+r", 0), SUMS_32("+r", 32), SUMS_32("+r", 64), SUMS_32("+r", 96)
                 : "l"(a), "l"(b), "r"(keep));
}
// clang-format on

#undef SIXTY
#undef TEN
#undef SUMS_32
#undef SUMS_8

// Keeps the compiler from moving its own use of the sums across this point.
template <class T, int COUNT> __device__ inline void wgmma_pin(T (&sums)[COUNT])
{
#pragma unroll
    for (T &sum : sums)
        if constexpr (IS_FLOAT<T>)
            asm volatile("" : "+f"(sum)::"memory");
        else
            asm volatile("" : "+r"(sum)::"memory");
}

__device__ inline void wgmma_fence()
{
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

__device__ inline void wgmma_commit()
{
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

template <int GROUPS> __device__ inline void wgmma_wait_for_all_but()
{
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(GROUPS) : "memory");
}

template <int COUNT> __device__ inline void wgmma_begin(float (&sums)[COUNT])
{
    wgmma_pin(sums);
    wgmma_fence();
}

template <int COUNT> __device__ inline void wgmma_end(float (&sums)[COUNT])
{
    wgmma_commit();
    wgmma_wait_for_all_but<0>();
    wgmma_pin(sums);
}

#endif
