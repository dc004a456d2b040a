/* The files that a batch's items read and write, which must keep out of each other's way. */
#ifndef RUN_BATCH_CLAIMS_H
#define RUN_BATCH_CLAIMS_H

#include "cli/invocation.h"

/* Refuses items, of any shard, that would write the same file or one that another reads. On rank 0. */
bool claims_check(Invocation *call, char *const *files, int count);

#endif
