/* From one step to its tasks. */
#ifndef PLAN_STEPS_H
#define PLAN_STEPS_H

#include "plan/names.h"

/* Tasks are added to a step between these two. */
PlannedStep *step_begin(Plan *plan, const Section *section, const Op *op);
void step_end(Plan *plan);
StepBuilder step_builder(Plan *plan);
/* Adds the builder's task as the step's own, with the loads and conversions around it. */
bool step_add_own_task(Plan *plan, StepBuilder *builder);

/* All of that, for a step of the job. */
bool step_add(Plan *plan, const Section *section, const Op *op);

#endif
