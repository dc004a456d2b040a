#ifndef CLI_PREVIEW_H
#define CLI_PREVIEW_H

#include "plan/plan.h"
#include "run/machine.h"

/* What the plan expects of one step. */
typedef struct StepPreview {
    const Task *task; /* in which its op runs */
    Split split;
    Store store;            /* of its result */
    int64_t received_bytes; /* by a rank. Steps share those of a chain evenly. */
    int64_t peaks[STORE_COUNT];
} StepPreview;

StepPreview preview_step(const Plan *plan, int step, const Machine *machine);
/* "[a] [b]", in the plan's arena, if the task runs a chain of several steps; otherwise NULL. */
const char *preview_chain_names(const Plan *plan, const Task *task);

/* --plan: prints a placed plan. Not collective. */
void preview_print(const Plan *plan, const Machine *machine, const Log *log);

#endif
