/* Running the tasks of a loop's body: their memory, and one piece of one at a time. `task` is the loop's. */
#ifndef OPS_LOOP_BODY_H
#define OPS_LOOP_BODY_H

#include "ops/loop/loop.h"

/* What the loop takes, on the device and on the host, beyond what its hungriest member does. */
int64_t body_resident_bytes(const Loop *loop);
/* Once the members are fitted: reserves their memory as the loop's scratch. */
void body_fit(Task *task);

/* All are collective. */
void body_open(Task *task);
void body_start(Task *task, Member *member);
/* Does a piece of the running member's work, and ends it after the last. */
void body_advance(Task *task);
/* Adds what the members have clipped so far to their steps' counts. */
void body_count_clipped(const Task *task);
void body_close(Task *task);

#endif
