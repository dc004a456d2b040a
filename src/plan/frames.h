/* Which stacks are split by frames. The plan is placed both ways, and each group of stacks takes the cheaper. */
#ifndef PLAN_FRAMES_H
#define PLAN_FRAMES_H

#include "plan/plan.h"

/* Splits every array by rows. */
void frames_reset(const Plan *plan);
/* Once the plan is placed so: splits by frames each group that might gain. Returns whether there is any. */
bool frames_try(const Plan *plan);
/* Once it is placed that way, or has failed to be: undoes what gained nothing. Returns whether there is any. */
bool frames_undo_losses(const Plan *plan, bool placed);

#endif
