/* The files that a batch's items read and write, which must keep out of each other's way. */
#ifndef RUN_BATCH_CLAIMS_H
#define RUN_BATCH_CLAIMS_H

#include "run/batch/job.h"

/* Refuses items, of any shard, that would write the same file or one that another reads. On rank 0. */
bool claims_check(const BatchJob *batch, char *const *files, int count, bool *report_clashes);

#endif
