/* What the exchange asks of each transport, and what they share. */
#ifndef COMM_TRANSPORT_TRANSPORT_H
#define COMM_TRANSPORT_TRANSPORT_H

#include "comm/message.h"
#include "comm/transport/exchange.h"

/* Each carries the parcels that are `by` it. None waits for another rank or for the device. */
typedef struct Transport {
    void (*start)(Exchange *exchange);
    /* Does what can be done now. Returns whether all of its parcels have gone and arrived. */
    bool (*advance)(Exchange *exchange);
    /* Frees its state. Not collective, and safe in any state. */
    void (*close)(Exchange *exchange);
} Transport;

extern const Transport HOST_TRANSPORT, PEER_TRANSPORT, NCCL_TRANSPORT;

enum { HOST_SLOTS = 4, NCCL_MARKS = 2 };

/* The device's marks after the ring's. */
enum {
    MARK_HOST_SENT = RING_MARKS,
    MARK_HOST_RECEIVED = MARK_HOST_SENT + HOST_SLOTS,
    MARK_PEER_READY = MARK_HOST_RECEIVED + HOST_SLOTS,
    MARK_PEER_PULLED,
    MARK_NCCL,
};
static_assert(MARK_NCCL + NCCL_MARKS <= DEVICE_MARKS, "the transports need more marks");

static inline bool parcel_goes_by(const Parcel *parcel, TransportKind kind)
{
    return parcel->by == kind && !rect_is_empty(parcel->view.rect);
}

/* The parts of a parcel that fit a buffer, in order. Empty past the last, or if it goes by another transport. */
static inline View parcel_piece(const Parcel *parcel, TransportKind kind, int64_t bytes, int64_t index)
{
    const View *view = &parcel->view;
    if (!parcel_goes_by(parcel, kind))
        return (View){0};
    Grid grid = grid_fit(view->rect, bytes / view->channels / type_size(view->type));
    return index < grid_count(grid, view->rect) ? view_part(view, grid_piece(grid, view->rect, index)) : (View){0};
}

/* A device that has failed does no more work, so there is none to wait for. */
static inline bool mark_is_passed(Device *device, int mark)
{
    return !error_ok(device->error) || device->backend->has_passed(device, mark);
}

/*
 * Opening is collective. A failure of this rank's own memory goes to the exchange's error, which all ranks then have.
 * What only rules the transport out goes to `why`, which they need not.
 */
bool host_open(Exchange *exchange, int64_t slot_bytes, Error *why);
bool peer_open(Exchange *exchange);
bool nccl_open(Exchange *exchange, int64_t piece_bytes, Error *why);
/* Once it is open: gives the transport to the pairs that might use it, and takes it from those that fail. */
void transport_probe(Exchange *exchange, TransportKind kind, Error *why);

/* Whether so many are lent that they are to be recalled before the next task. */
bool peer_has_lent_many(const Exchange *exchange);
/* Collective, with no work queued: afterwards none is. */
void peer_recall(Exchange *exchange);

/* Until this, waiting too long for NCCL is a failure. Afterwards the other rank may just be busy. */
void nccl_trust(Exchange *exchange);
/* Collective. Returns whether NCCL still works, and closes it if any rank has given it up. */
bool nccl_settle(Exchange *exchange);

#endif
