// A team is a block with one warpgroup that loads and two that multiply, and a ring of shared-memory stages between
// them. Kernels that use this are empty on GPUs that lack its instructions, and are never launched there.
#pragma once
#include "matmul/product.cuh"

constexpr int WARPGROUP = 128, WORKER_WARPS = 8, TEAM_THREADS = WARPGROUP + 32 * WORKER_WARPS;

// A resident block keeps its multiprocessor until the kernel ends, so the network's must be left free.
inline int most_resident(const Device *device)
{
    return cuda_of(device).multiprocessors - cuda_of(device).kept_free;
}

// One block a multiprocessor, each taking tile after tile, so that the next tile loads while this one is stored.
// Where blocks take a tile together, it counts their clusters.
inline int64_t resident_blocks(const Device *device, const TileOrder &order, int together = 1)
{
    return order.count > INT32_MAX ? order.count : least(order.count, greatest(most_resident(device) / together, 1));
}

// The time that a tiling takes, in cells of the result: the last wave costs as much as a full one.
inline int64_t tiling_cost(const Device *device, const Product &product, int rows, int columns)
{
    return divide_up(TileOrder(product, rows, columns, 1).count, most_resident(device)) * rows * columns;
}

#if AMPERE_CODE

// On Hopper the loader can give up all but so many registers, and the workers take them. With 0 all keep theirs.
template <int REGISTERS> __device__ inline void become_loader()
{
    if constexpr (REGISTERS > 0)
        asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(REGISTERS));
}

template <int LOADER_REGISTERS> __device__ inline void become_worker()
{
    if constexpr (LOADER_REGISTERS > 0)
        asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"((504 - LOADER_REGISTERS) / 16 * 8));
}

// A thread's place in the ring. Each stage has a barrier for being filled and one for being emptied.
template <int STAGES, bool PORTABLE = false> struct StageRing {
    unsigned barriers, stage = 0, lap = 0;

    // All threads call this. A stage is full after `fillers` arrivals, and empty after `emptiers` releases.
    __device__ StageRing(uint64_t (&memory)[2 * STAGES], int fillers, int emptiers) : barriers(shared_address(memory))
    {
        if (threadIdx.x < 2 * STAGES) {
            asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(barriers + 8 * threadIdx.x),
                         "r"(threadIdx.x < STAGES ? fillers : emptiers)
                         : "memory");
            if constexpr (!PORTABLE)
                asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
        }
        __syncthreads();
    }

    static __device__ unsigned has_passed(unsigned barrier, unsigned parity)
    {
        unsigned passed;
        if constexpr (PORTABLE)
            asm volatile("{.reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p;}"
                         : "=r"(passed)
                         : "r"(barrier), "r"(parity)
                         : "memory");
        else
            asm volatile("{.reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p;}"
                         : "=r"(passed)
                         : "r"(barrier), "r"(parity)
                         : "memory");
        return passed;
    }

    static __device__ void await(unsigned barrier, unsigned parity)
    {
        while (!has_passed(barrier, parity))
            continue;
    }

    __device__ unsigned full_barrier() const
    {
        return barriers + 8 * stage;
    }

    __device__ unsigned empty_barrier(unsigned which) const
    {
        return barriers + 8 * (STAGES + which);
    }

    __device__ void await_full() const
    {
        await(full_barrier(), lap);
    }

    // Asks after two stages at once, which takes half as long as one after the other.
    __device__ void await_full_with(const StageRing &other) const
    {
        while (!(has_passed(full_barrier(), lap) & has_passed(other.full_barrier(), other.lap)))
            continue;
    }

    __device__ void await_empty() const
    {
        await(empty_barrier(stage), lap ^ 1);
    }

    // Each thread that has read the stage itself calls this. Where the tensor cores read it, one of each warp will do.
    __device__ void release(unsigned which) const
    {
        asm volatile("{.reg .b64 state; mbarrier.arrive.shared.b64 state, [%0];}" ::"r"(empty_barrier(which))
                     : "memory");
    }

    __device__ void advance()
    {
        if (++stage == STAGES) {
            stage = 0;
            lap ^= 1;
        }
    }
};

#endif
