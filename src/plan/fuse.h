/* Which tasks run together as chains, and what follows from that for the steps and the arrays. All are pure. */
#ifndef PLAN_FUSE_H
#define PLAN_FUSE_H

#include "engine/chain.h"
#include "plan/plan.h"

/*
 * Undoes any chains and, if it `fuses`, finds them anew. Then sets each step's span and each array's last task.
 * `largest_cache` is what a compressed input may have.
 */
void plan_fuse(Plan *plan, bool fuses, int64_t largest_cache);
/*
 * Has the next plan_fuse store `wasted`, or if that is NULL a value in the middle of the task's chain. Returns false if
 * that would change nothing.
 */
bool plan_cut_chain(const Plan *plan, const Task *task, const Band *wasted);

/* Whether strips can come straight from an input's compressed chunks, with each one decoded only once. */
bool plan_can_stream(const Band *input, int64_t largest_cache);

/* The task with which this one has done its work for good: its chain's last, or its loop's. */
int plan_finished_with(const Plan *plan, int index);

/* The steps that have a stage in the task's chain, in order, or else its own. Returns how many there are. */
int task_steps(const Task *task, int steps[MAX_STAGES]);
/* The same without the hidden ones. */
int task_shown_steps(const Plan *plan, const Task *task, int steps[MAX_STAGES]);
/* The other steps that share a chain or a loop's time with this one, in order, and in the arena. Returns how many there
 * are. */
int plan_fused_with(const Plan *plan, int step, int **others, Arena *arena);

#endif
