/* The files that a batch runs over. */
#ifndef RUN_BATCH_ITEMS_H
#define RUN_BATCH_ITEMS_H

#include "run/batch/job.h"

typedef struct Items {
    const char **files; /* of this shard, in byte order */
    int64_t count;
    int64_t largest;     /* the index of the largest file; set on rank 0 */
    bool report_clashes; /* on rank 0: the report would replace a file of an item */
} Items;

/* Refuses items, of any shard, that would write the same file or one that another reads. Collective. */
bool items_find(Items *items, const BatchJob *batch);

#endif
