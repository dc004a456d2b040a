/* The tasks that write a step's outputs. */
#ifndef PLAN_SAVES_H
#define PLAN_SAVES_H

#include "plan/plan.h"

/* Of the step that is being built, whose result is made. In a loop, they are its snapshots. */
bool saves_add(Plan *plan, PlannedStep *step);

#endif
