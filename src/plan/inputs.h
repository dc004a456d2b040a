/* The files that a job reads, from their names to headers that all ranks agree on. */
#ifndef PLAN_INPUTS_H
#define PLAN_INPUTS_H

#include "plan/plan.h"

/*
 * Probes a source that has just joined the plan, and settles what its header leaves open. `entry` names it.
 * Collective, as plan_build is.
 */
bool inputs_admit(Plan *plan, Source *source, const Entry *entry);

/* The most that one input's cache may take of a host budget, which is 0 if the job gives none. */
int64_t inputs_largest_cache(int64_t host_budget);

/* Warns of the suspect values that any rank has read from a step's inputs. Collective. */
void inputs_warn_of_suspects(const Plan *plan, const PlannedStep *step);

#endif
