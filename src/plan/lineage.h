/* What an output file records of the job. */
#ifndef PLAN_LINEAGE_H
#define PLAN_LINEAGE_H

#include "plan/plan.h"

/* The steps that lead to the file's outputs, as a job. `plan` is the Plan; this is an Outputs' `describe`. */
const char *lineage_describe(const void *plan, const OutputFile *file, Arena *arena);

#endif
