/* The buffers that last through a job: the ring's, and those of the transports. */
#ifndef PLAN_BUFFERS_H
#define PLAN_BUFFERS_H

#include "plan/plan.h"

#define SMALLEST_SLOT (4 * KIB)

/* Sets the plan's `slot_bytes` and `pieces`. */
void buffers_choose(Plan *plan, Budget budget, int threads, bool with_nccl);
int64_t buffers_host_bytes(const Plan *plan);
int64_t buffers_device_bytes(const Plan *plan);
/* What the transports take, with their libraries. */
Budget buffers_of_transports(const Plan *plan);

#endif
