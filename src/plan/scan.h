/* Reading integers ahead of the job, to learn whether they need a float type for their missing cells. */
#ifndef PLAN_SCAN_H
#define PLAN_SCAN_H

#include "plan/plan.h"

/* Collective. The source is closed, and its type is open. A rank takes about `limit` bytes beside the source's cache.
 */
bool scan_finds_missing(const Plan *plan, Source *source, int64_t limit);

#endif
