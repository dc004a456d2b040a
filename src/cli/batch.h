/* A job with `foreach`: its steps, once for each file. */
#ifndef CLI_BATCH_H
#define CLI_BATCH_H

#include "cli/invocation.h"

/* From the started machine to the report. Collective. */
void batch_run(Invocation *call);

#endif
