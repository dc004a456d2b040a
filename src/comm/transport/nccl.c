/*
 * The transport between the GPUs of different nodes. NCCL takes dense memory, so other pieces pass through a buffer on
 * the device. Its kernels wait for the other rank. A rank that fails therefore raises the alarm, and whoever hears it
 * gives NCCL up, which ends those kernels.
 */
#include "comm/transport/transport.h"

#include <stdlib.h>

#define OPENING_SECONDS 60
/* Another rank's failure breaks its connections, and is the better message. */
#define ALARM_GRACE_SECONDS 0.5

typedef struct NcclTransport {
    int64_t piece_bytes, capacity;
    char *buffers; /* one to send from, and one to receive into */
    double deadline;
    bool given_up, raised_alarm;
    Error why;

    /* A step sends a piece of a trade and receives one. */
    int trade;
    int64_t next; /* piece of that trade */
    bool launching;
    View arriving, buffered; /* where the piece of the step being launched belongs, and where NCCL puts it */
    int64_t queued, ended;
} NcclTransport;

static const Network *network_of(const Exchange *exchange)
{
    return exchange->device->backend->network;
}

static View as_dense(const NcclTransport *nccl, const View *piece, int buffer)
{
    if (view_is_dense(piece))
        return *piece;
    View dense = view_dense(nccl->buffers + buffer * nccl->capacity, piece->type, piece->channels, piece->rect);
    dense.on_device = true;
    return dense;
}

/* Returns false if no piece is left. */
static bool launch_step(const Exchange *exchange)
{
    NcclTransport *nccl = exchange->nccl;
    for (; nccl->trade < exchange->trade_count; nccl->trade++, nccl->next = 0) {
        const Trade *trade = &exchange->trades[nccl->trade];
        View leaving = parcel_piece(&trade->sent, TRANSPORT_NCCL, nccl->piece_bytes, nccl->next);
        nccl->arriving = parcel_piece(&trade->received, TRANSPORT_NCCL, nccl->piece_bytes, nccl->next);
        if (rect_is_empty(leaving.rect) && rect_is_empty(nccl->arriving.rect))
            continue;
        nccl->next++;
        View sent = as_dense(nccl, &leaving, 0);
        nccl->buffered = as_dense(nccl, &nccl->arriving, 1);
        if (sent.data != leaving.data)
            DEVICE_CALL(exchange->device, copy, &sent, &leaving);
        network_of(exchange)->trade(
            exchange->device, (NetworkBuffer){trade->sent.rank, sent.data, view_dense_bytes(&sent)},
            (NetworkBuffer){trade->received.rank, nccl->buffered.data, view_dense_bytes(&nccl->buffered)}, &nccl->why);
        return true;
    }
    return false;
}

static void follow_launch(const Exchange *exchange)
{
    NcclTransport *nccl = exchange->nccl;
    if (nccl->buffered.data != nccl->arriving.data)
        DEVICE_CALL(exchange->device, copy, &nccl->arriving, &nccl->buffered);
    DEVICE_CALL(exchange->device, mark, MARK_NCCL + (int)(nccl->queued++ % NCCL_MARKS));
    nccl->launching = false;
}

/* Returns whether NCCL is given up. If the fault is this rank's, it is in `error`. */
static bool gives_up(const Exchange *exchange, Error *error)
{
    NcclTransport *nccl = exchange->nccl;
    if (nccl->given_up)
        return true;
    if (clock_now() > nccl->deadline)
        error_set(&nccl->why, STATUS_FAILED, "NCCL does not answer; NCCL_DEBUG=INFO shows which network it tries");
    bool heard = alarm_is_heard(exchange->team);
    if (!error_ok(&nccl->why) && error_ok(error)) {
        for (double end = clock_now() + ALARM_GRACE_SECONDS; !heard && clock_now() < end;)
            heard = alarm_is_heard(exchange->team);
        if (!heard)
            *error = nccl->why;
    }
    nccl->raised_alarm = !error_ok(error);
    if (nccl->raised_alarm)
        alarm_raise(exchange->team);
    nccl->given_up = heard || nccl->raised_alarm;
    if (nccl->given_up)
        network_of(exchange)->close(exchange->device);
    return nccl->given_up;
}

static void start(Exchange *exchange)
{
    NcclTransport *nccl = exchange->nccl;
    nccl->trade = 0;
    nccl->next = nccl->queued = nccl->ended = 0;
    nccl->launching = false;
    nccl->deadline = fmax(nccl->deadline, clock_now() + OPENING_SECONDS);
}

static bool advance(Exchange *exchange)
{
    NcclTransport *nccl = exchange->nccl;
    Device *device = exchange->device;
    if (gives_up(exchange, device->error))
        return true;
    if (!network_of(exchange)->is_ready(device, &nccl->why))
        return false;
    if (nccl->launching)
        follow_launch(exchange);
    while (nccl->ended < nccl->queued && mark_is_passed(device, MARK_NCCL + (int)(nccl->ended % NCCL_MARKS)))
        nccl->ended++;
    if (nccl->queued - nccl->ended < NCCL_MARKS && error_ok(device->error))
        nccl->launching = launch_step(exchange);
    return !nccl->launching && nccl->ended == nccl->queued && error_ok(device->error);
}

static void release_buffers(const Exchange *exchange)
{
    NcclTransport *nccl = exchange->nccl;
    if (nccl->buffers)
        exchange->device->backend->release(exchange->device, nccl->buffers, 2 * nccl->capacity, false);
    nccl->buffers = NULL;
    nccl->capacity = 0;
}

static void close_nccl(Exchange *exchange)
{
    if (!exchange->nccl)
        return;
    network_of(exchange)->close(exchange->device);
    release_buffers(exchange);
    free(exchange->nccl);
    exchange->nccl = NULL;
}

const Transport NCCL_TRANSPORT = {.start = start, .advance = advance, .close = close_nccl};

static void connect_ranks(const Exchange *exchange, Error *why)
{
    const Team *team = exchange->team;
    const Network *network = network_of(exchange);
    NcclTransport *nccl = exchange->nccl;
    NetworkId id = {0};
    network->load(exchange->device, why);
    if (team->rank == 0 && error_ok(why))
        network->make_id(exchange->device, &id, why);
    if (!team_agree(team, why))
        return;
    team_broadcast(team, 0, &id, sizeof id);
    nccl->deadline = clock_now() + OPENING_SECONDS;
    network->open(exchange->device, &id, team->rank, team->size, &nccl->why);
    while (!gives_up(exchange, why) && !network->is_ready(exchange->device, &nccl->why))
        continue;
}

bool nccl_open(Exchange *exchange, int64_t piece_bytes, Error *why)
{
    Device *device = exchange->device;
    if (!exchange->nccl) {
        exchange->nccl = host_allocate(sizeof *exchange->nccl, device->error);
        if (team_agree(exchange->team, device->error))
            connect_ranks(exchange, why);
        if (!error_ok(device->error) || !team_agree(exchange->team, why)) {
            alarm_clear(exchange->team, exchange->nccl && exchange->nccl->raised_alarm);
            close_nccl(exchange);
            return false;
        }
    }
    NcclTransport *nccl = exchange->nccl;
    nccl->piece_bytes = piece_bytes;
    if (piece_bytes > nccl->capacity) {
        release_buffers(exchange);
        nccl->buffers = device->backend->allocate(device, 2 * piece_bytes, false);
        nccl->capacity = piece_bytes;
    }
    if (!team_agree(exchange->team, device->error))
        close_nccl(exchange);
    return exchange->nccl != NULL;
}

void nccl_trust(Exchange *exchange)
{
    exchange->nccl->deadline = INFINITY;
}

bool nccl_settle(Exchange *exchange)
{
    if (exchange->nccl && alarm_clear(exchange->team, exchange->nccl->raised_alarm))
        close_nccl(exchange);
    return exchange->nccl != NULL;
}
