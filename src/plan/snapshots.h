/* The outputs of steps that have `every`. engine/snapshots.h says where their frames go. */
#ifndef PLAN_SNAPSHOTS_H
#define PLAN_SNAPSHOTS_H

#include "plan/plan.h"

/* Adds the task of the open loop that writes one. */
bool snapshots_add(Plan *plan, Band *band, Output *output);
/* After the loop's own task: adds those that take the spools to their datasets. */
bool snapshots_add_saves(Plan *plan, Loop *loop);

#endif
