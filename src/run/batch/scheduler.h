/*
 * Hands a batch's items to whoever comes free, and keeps a table of what became of them, both on rank 0. It also
 * carries a request to stop from any rank to all. Threads may call these at once, unless they are collective.
 */
#ifndef RUN_BATCH_SCHEDULER_H
#define RUN_BATCH_SCHEDULER_H

#include "comm/mailbox.h"
#include "core/stop.h"
#include "run/progress.h"

enum { NO_ITEM = -1 };

typedef enum ItemState {
    ITEM_LEFT,
    ITEM_DONE,
    ITEM_SKIPPED,
    ITEM_UNCONVERGED,
    ITEM_FAILED,
    ITEM_STATE_COUNT
} ItemState;

/* What a worker says of an item. */
typedef struct ItemResult {
    int64_t item;
    ItemState state;
    double seconds;
    Error error;
} ItemResult;

typedef struct ItemRecord {
    ItemState state;
    Status status;
    double seconds;
    const char *message; /* or NULL */
} ItemRecord;

typedef struct ItemTable {
    const char **files;
    int64_t count;
    ItemRecord *entries;
    int64_t counts[ITEM_STATE_COUNT]; /* how many items have each */
} ItemTable;

typedef struct Scheduler {
    Mailbox mailbox;

    /* On rank 0. */
    pthread_mutex_t mutex;
    ItemTable table;
    int64_t next;
    int departed; /* ranks that will ask no more */
    Progress progress;
    Arena *arena;
} Scheduler;

/* The table's entries are zeroed room on rank 0. The scheduler must not move afterwards. */
void scheduler_open(Scheduler *scheduler, ItemTable table, const Team *team, const Log *log, Arena *arena);
/* Hands in the result of the last item, if its `item` is one, and returns the next item or NO_ITEM. */
int64_t scheduler_next(Scheduler *scheduler, const ItemResult *result);
/* Passes on what has come from other ranks, without waiting. Rank 0 must call it often. */
void scheduler_attend(Scheduler *scheduler);
/* Collective. Rank 0 may call it while its threads still ask for items, and the others only once theirs have ended. */
void scheduler_close(Scheduler *scheduler);

#endif
