/* The outputs of steps that have `every`. engine/snapshots.h says where their frames go. */
#ifndef PLAN_SNAPSHOTS_H
#define PLAN_SNAPSHOTS_H

#include "plan/destination.h"

/* Gives the model of a step's outputs the shape of all its snapshots, or refuses so many. */
bool snapshots_shape(const Plan *plan, StoredArray *model);
/* Adds the task that takes a snapshot of the band. */
bool snapshots_add(Plan *plan, Band *band, Destination *destination);
/* After the loop's own task, adds those that take its spooled snapshots to their outputs. */
bool snapshots_add_saves(Plan *plan, Loop *loop);

#endif
