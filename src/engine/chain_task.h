/* Running a chain as a task, or as one pass of a task that has several. */
#ifndef ENGINE_CHAIN_TASK_H
#define ENGINE_CHAIN_TASK_H

#include "engine/chain.h"
#include "engine/task.h"

/* Runs task->chain once. */
extern const Action CHAIN_ACTION;

/* Cuts `part` of the result into tiles whose buffers take about `limit` bytes each, and makes that the task's sweep. */
void chain_fit(Chain *chain, Task *task, Rect part, int64_t limit);
/* Makes room for running that sweep `times` times, and for checking it. The chain's fixed bytes start the scratch. */
void chain_reserve(const Chain *chain, int64_t times);

/* Before the first sweep and after the last: they make constants and kernels, and add up the clipped values.
 * Collective. */
void chain_begin(Chain *chain);
void chain_end(Chain *chain);
/* Adds up those so far. Collective. */
void chain_count_clipped(const Chain *chain);

#endif
