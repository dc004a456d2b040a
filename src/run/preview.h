#ifndef RUN_PREVIEW_H
#define RUN_PREVIEW_H

#include "run/plan.h"

/* --plan: prints a placed plan. Not collective. */
void preview_print(const Plan *plan, const Machine *machine, const Log *log);

#endif
