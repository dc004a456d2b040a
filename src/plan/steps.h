/* From one step to its tasks. */
#ifndef PLAN_STEPS_H
#define PLAN_STEPS_H

#include "plan/plan.h"

/* Tasks are added to a step between these two. */
PlannedStep *step_begin(Plan *plan, const Section *section, const Op *op);
void step_end(Plan *plan);
StepBuilder step_builder(Plan *plan);
/* Adds the builder's task as the step's own, with the loads and conversions around it. */
bool step_add_own_task(Plan *plan, StepBuilder *builder);

/* All of that, for a step of the job. */
bool step_add(Plan *plan, const Section *section, const Op *op);

/* The latest step of that name, or NULL. */
PlannedStep *step_named(const Plan *plan, const char *name);
/* Notes that the step that is being built reads its result. */
void step_note_read(Plan *plan, PlannedStep *read);
/* Refuses the name that the key gives, which is of no step so far. */
bool step_refuse_name(const Plan *plan, const Section *section, const char *key, const char *name, const char *what);

#endif
