/*
 * Deals a batch's items to whoever comes free, and keeps the ledger of what became of them, both on rank 0. It also
 * carries a request to stop from any rank to all. Threads may call these at once, unless they are collective.
 */
#ifndef RUN_BATCH_DEALER_H
#define RUN_BATCH_DEALER_H

#include "comm/desk.h"
#include "core/stop.h"
#include "run/progress.h"

enum { NO_ITEM = -1 };

typedef enum Fate { FATE_LEFT, FATE_DONE, FATE_SKIPPED, FATE_UNCONVERGED, FATE_FAILED, FATE_COUNT } Fate;

/* What a worker says of an item. */
typedef struct Verdict {
    int64_t item;
    Fate fate;
    double seconds;
    Error error;
} Verdict;

typedef struct Entered {
    Fate fate;
    Status status;
    double seconds;
    const char *message; /* or NULL */
} Entered;

typedef struct Ledger {
    const char **files;
    int64_t count;
    Entered *entries;
    int64_t fates[FATE_COUNT]; /* how many items have each */
} Ledger;

typedef struct Dealer {
    Desk desk;

    /* On rank 0. */
    pthread_mutex_t mutex;
    Ledger ledger;
    int64_t next;
    int departed; /* ranks that will ask no more */
    Progress progress;
    Arena *arena;
} Dealer;

/* The ledger's entries are zeroed room on rank 0. The dealer must not move afterwards. */
void dealer_open(Dealer *dealer, Ledger ledger, const Team *team, const Log *log, Arena *arena);
/* Hands in the verdict on the last item, if its `item` is one, and returns the next item or NO_ITEM. */
int64_t dealer_trade(Dealer *dealer, const Verdict *verdict);
/* Passes on what has come from other ranks, without waiting. Rank 0 must call it often. */
void dealer_attend(Dealer *dealer);
/* Collective. Rank 0 may call it while its threads still trade, and the others only once theirs have ended. */
void dealer_close(Dealer *dealer);

#endif
