/*
 * Where all that leads to the carried arrays is formulas of one shape, on the device, a pass takes those through
 * several rounds in one kernel and stores nothing else. The ranks exchange a deep halo once in several passes, as in
 * ghosts.h. `task` is the loop's.
 */
#ifndef OPS_LOOP_PASSES_H
#define OPS_LOOP_PASSES_H

#include "ops/loop/loop.h"

/* Before the arrays are placed: asks for ghost rows, and drops the spares that no pass needs. */
void passes_shape(Task *task);
/* Decides whether there are passes, and adds their scratch to the task's. */
void passes_fit(Task *task);

/* The rest are collective. This does the next pass, and returns its rounds: 0 if the body has to run. */
int64_t passes_run(Task *task);
/* After a round of the body. */
void passes_follow_round(Task *task);

#endif
