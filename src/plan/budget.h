#ifndef PLAN_BUDGET_H
#define PLAN_BUDGET_H

#include "core/shared.h"

/* What a rank may use. The same on all ranks: the least that any has. */
typedef struct Budget {
    int64_t device, host;
    bool unified;   /* the device's memory is the host's, so it counts against both */
    int64_t memory; /* of the host, whatever the job says: the most that a rank can take and live */
    int64_t gpu;    /* a rank's share of it, whatever the job says; 0 if there is none */
} Budget;

#endif
