/* The files that a job reads, from their names to headers that all ranks agree on. */
#ifndef PLAN_INPUTS_H
#define PLAN_INPUTS_H

#include "plan/plan.h"

/*
 * Probes a source that has just joined the plan, and settles what its header leaves open. `entry` names it.
 * Collective, as plan_build is.
 */
bool inputs_admit(Plan *plan, Source *source, const Entry *entry);
/* The same for the files that some items of the entry name or match, end to end. */
bool inputs_admit_joined(Plan *plan, Source *source, const Entry *entry, int first_item, int end_item, Axis along);

/* Warns of the suspect values that any rank has read from a step's inputs. Collective. */
void inputs_warn_of_suspects(const Plan *plan, const PlannedStep *step);

#endif
