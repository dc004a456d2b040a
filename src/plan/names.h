/* From a name in the step that is being built to an earlier step, or to an input. */
#ifndef PLAN_NAMES_H
#define PLAN_NAMES_H

#include "plan/plan.h"

/* The latest step of that name, or NULL. */
PlannedStep *step_named(const Plan *plan, const char *name);
/* Notes that the step that is being built reads its result. */
void step_note_read(Plan *plan, PlannedStep *read);
/* Refuses the name that the key gives, which is of no step so far. */
bool step_refuse_name(const Plan *plan, const Section *section, const char *key, const char *name, const char *what);

/* A StepBuilder's `has_step`, `find` and `find_joined`. */
bool names_has_step(const StepBuilder *builder, const char *name);
Band *names_find_array(StepBuilder *builder, const char *key, const char *name, ReadOptions options);
Band *names_find_joined(StepBuilder *builder, const char *key, int *item, Axis along);

#endif
