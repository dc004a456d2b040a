/*
 * How parts of arrays travel between the ranks of a team. Every rank knows every message, so it lists its trades, and
 * they match those of the others without any negotiation. Each half of a trade goes by the transport of its pair of
 * ranks, and all are under way at once.
 *
 * A rank with an error keeps its part, or tells the others that it cannot, so none waits for ever. What it sent means
 * nothing, and the next `team_agree` says so.
 */
#ifndef COMM_TRANSPORT_EXCHANGE_H
#define COMM_TRANSPORT_EXCHANGE_H

#include "comm/team.h"
#include "core/log.h"
#include "kernels/backend.h"

#include <pthread.h>
#include <stdatomic.h>

typedef enum TransportKind {
    TRANSPORT_HOST,
    TRANSPORT_PEER,
    TRANSPORT_NCCL,
    TRANSPORT_COUNT,
    TRANSPORT_AUTO = TRANSPORT_COUNT, /* as a job's choice */
} TransportKind;

extern const char *const TRANSPORT_NAMES[TRANSPORT_COUNT + 1];

/* One half of a trade. Nothing travels if the view's rectangle is empty. */
typedef struct Parcel {
    int rank;
    View view;
    TransportKind by; /* set by the exchange */
} Parcel;

/* A rank sends to one while it receives from another. All ranks list their trades in one order, and may skip any. */
typedef struct Trade {
    Parcel sent, received;
    bool between_devices; /* both ends of both halves; the same on all ranks */

    /* If not NULL, what is sent lies in no memory, and this fills a dense host view with a piece of it. */
    void (*read)(const void *origin, void *reader, const View *to);
    const void *origin;
    void *reader;
} Trade;

/* How this rank and another reach each other's devices. */
typedef struct Pairing {
    bool on_node;
    TransportKind sends_by, receives_by;
} Pairing;

/* The pieces in which arrays pass through a transport's buffers. The same on all ranks. */
typedef struct PieceSizes {
    int64_t host, nccl; /* the second is 0 for a job that NCCL would not repay */
} PieceSizes;

enum { MAX_TRADES = 64 };

/* Zeroed, it is closed. It must not move once it is set up. */
typedef struct Exchange {
    const Team *team;
    Device *device; /* its error is the exchange's */
    Log log;
    TransportKind asked;
    bool spans_nodes;
    Pairing *pairings; /* for each rank */
    bool tried[TRANSPORT_COUNT];
    int64_t used[TRANSPORT_COUNT]; /* 1 if this rank has sent by it from its device, or could have */

    /* Each transport's own. */
    struct HostTransport *host;
    struct PeerTransport *peer;
    struct NcclTransport *nccl;

    Trade trades[MAX_TRADES];
    int trade_count;
    bool spoiled; /* this rank had an error when the trades started, so their views may have no memory */
    bool started, helped;
    pthread_t helper;
    atomic_bool helper_stops;
} Exchange;

/* A rank may finish its trades at any point of its list, and must when that is full. Until then they own their views.
 */
void exchange_add(Exchange *exchange, const Trade *trade);
/* Optional: lets them travel while this thread computes on the CPU. It must not call MPI until it finishes them. */
void exchange_start(Exchange *exchange);
/* Waits for them, but not for the compute queue. Like any copy, they follow what came before the last `join`. */
void exchange_finish(Exchange *exchange);

/* Whether another rank may have mapped this device memory, which must then not be freed. */
bool exchange_is_lent(const Exchange *exchange, const char *memory);

#endif
