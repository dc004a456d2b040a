#ifndef RUN_EXECUTE_H
#define RUN_EXECUTE_H

#include "run/plan.h"

/* Runs a placed plan whose outputs have begun, and publishes them. `done` counts the steps that finished. Collective.
 */
bool execute_plan(Plan *plan, Context *context, int *done);

#endif
