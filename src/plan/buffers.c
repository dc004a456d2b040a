#include "plan/buffers.h"

#include "comm/transport/connect.h"

#define LARGEST_SLOT (8 * MIB)
#define THREAD_SLOT (512 * KIB) /* without a GPU, a slot that stays in the threads' caches is quicker */
#define LARGEST_NCCL_PIECE (32 * MIB)
enum {
    HOST_SHARES = 8,         /* the buffers get one, of the budget */
    HOST_PIECES_IN_SLOT = 2, /* so the host transport takes as much as the ring */
    NCCL_PIECES_IN_BUDGET = 64,
    PIECE_ALIGNMENT = 256,
};

static int64_t round_down(int64_t value, int64_t unit)
{
    return greatest(value / unit, 1) * unit;
}

void buffers_choose(Plan *plan, Budget budget, int threads, bool with_nccl)
{
    int64_t largest = 0;
    for (int i = 0; i < plan->array_count; i++)
        largest = greatest(largest, array_bytes(&plan->arrays[i]->band.info) / plan->ranks);
    int64_t most = budget.unified ? clamp(threads * THREAD_SLOT, 2 * THREAD_SLOT, LARGEST_SLOT) : LARGEST_SLOT;
    int64_t share = budget.host / HOST_SHARES / RING_SLOTS / (plan->ranks > 1 ? 2 : 1);
    int64_t slot = least(least(greatest(largest / 2, SMALLEST_SLOT), share), most);
    plan->slot_bytes = round_down(slot, SMALLEST_SLOT);
    plan->pieces = (PieceSizes){0};
    if (plan->ranks > 1)
        plan->pieces.host = round_down(slot / HOST_PIECES_IN_SLOT, PIECE_ALIGNMENT);
    if (plan->ranks > 1 && with_nccl)
        plan->pieces.nccl =
            round_down(least(clamp(largest, SMALLEST_SLOT, LARGEST_NCCL_PIECE), budget.device / NCCL_PIECES_IN_BUDGET),
                       PIECE_ALIGNMENT);
}

int64_t buffers_host_bytes(const Plan *plan)
{
    /* One more slot's worth of a file is mapped while it is written. */
    return (RING_SLOTS + 1) * plan->slot_bytes + exchange_host_bytes(plan->pieces);
}

int64_t buffers_device_bytes(const Plan *plan)
{
    return exchange_device_bytes(plan->pieces);
}

Budget buffers_of_transports(const Plan *plan)
{
    return (Budget){.device = exchange_device_bytes(plan->pieces) + exchange_library_bytes(plan->pieces),
                    .host = exchange_host_bytes(plan->pieces)};
}
