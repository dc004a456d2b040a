/* A job with `foreach`: its steps, once for each file. */
#ifndef RUN_BATCH_H
#define RUN_BATCH_H

#include "run/invocation.h"

/* From the started machine to the report. Collective. */
void batch_run(Invocation *call);

#endif
