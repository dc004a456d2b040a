#ifndef CLI_PREVIEW_H
#define CLI_PREVIEW_H

#include "plan/plan.h"
#include "run/machine.h"

/* --plan: prints a placed plan. Not collective. */
void preview_print(const Plan *plan, const Machine *machine, const Log *log);

#endif
