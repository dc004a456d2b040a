/*
 * The transport between the GPUs of one node. Once its earlier work is done, the sender offers the place of a parcel in
 * its memory. The receiver maps that, pulls the parcel with one copy, and says when it has. Only the hosts wait, so a
 * rank that fails leaves no queue of another stuck.
 *
 * Mapping is slow, so allocations stay mapped, or lent, until they are recalled.
 */
#include "comm/transport/transport.h"

#include <stdlib.h>

/* A task lends no more than its arrays and its two blocks, and starts with fewer than MANY_LENT. */
enum { MANY_LENT = 12, MOST_LENT = 32 };

typedef struct Offer {
    Allocation allocation; /* without a base if the sender has failed */
    int64_t offset, pitch, frame_stride;
} Offer;

typedef struct Mapping {
    int rank;
    const char *base; /* in that rank */
    char *here;
} Mapping;

typedef struct Handover {
    Offer offer;
    Message offered, taken;
} Handover;

typedef struct PeerTransport {
    Handover sent[MAX_TRADES], received[MAX_TRADES];
    bool has_offered;
    int pulled, marked, replied; /* how many trades have come that far */

    Allocation lent[MOST_LENT];
    int lent_count, mapping_count;
    Mapping mappings[]; /* MOST_LENT for each rank of the node */
} PeerTransport;

static const Allocation *find_lent(const PeerTransport *peer, const char *memory)
{
    for (const Allocation *lent = peer->lent; lent < peer->lent + peer->lent_count; lent++)
        if ((uintptr_t)memory - (uintptr_t)lent->base < (uint64_t)lent->bytes)
            return lent;
    return NULL;
}

static Offer make_offer(const Exchange *exchange, const View *view)
{
    PeerTransport *peer = exchange->peer;
    Offer offer = {.pitch = view->pitch, .frame_stride = view->frame_stride};
    const Allocation *lent = find_lent(peer, view->data);
    if (lent)
        offer.allocation = *lent;
    else
        DEVICE_CALL(exchange->device, export_memory, view->data, &offer.allocation);
    if (!error_ok(exchange->device->error))
        return (Offer){0};
    if (!lent) {
        assert(peer->lent_count < MOST_LENT);
        peer->lent[peer->lent_count++] = offer.allocation;
    }
    offer.offset = view->data - offer.allocation.base;
    return offer;
}

static char *map(const Exchange *exchange, int rank, const Allocation *allocation)
{
    PeerTransport *peer = exchange->peer;
    for (const Mapping *mapping = peer->mappings; mapping < peer->mappings + peer->mapping_count; mapping++)
        if (mapping->rank == rank && mapping->base == allocation->base)
            return mapping->here;
    char *here = exchange->device->backend->import_memory(exchange->device, allocation);
    if (here)
        peer->mappings[peer->mapping_count++] = (Mapping){rank, allocation->base, here};
    return here;
}

static void pull(const Exchange *exchange, const Parcel *parcel, const Offer *offer)
{
    if (!offer->allocation.base || !error_ok(exchange->device->error))
        return;
    char *mapped = map(exchange, parcel->rank, &offer->allocation);
    if (!mapped)
        return;
    View theirs = parcel->view;
    theirs.data = mapped + offer->offset;
    theirs.pitch = offer->pitch;
    theirs.frame_stride = offer->frame_stride;
    DEVICE_CALL(exchange->device, copy, &parcel->view, &theirs);
}

static void start(Exchange *exchange)
{
    PeerTransport *peer = exchange->peer;
    peer->has_offered = false;
    peer->pulled = peer->marked = peer->replied = 0;
    DEVICE_CALL(exchange->device, mark, MARK_PEER_READY);
    for (int i = 0; i < exchange->trade_count; i++) {
        const Parcel *parcel = &exchange->trades[i].received;
        Handover *handover = &peer->received[i];
        if (parcel_goes_by(parcel, TRANSPORT_PEER))
            handover->offered =
                message_receive(exchange->team, parcel->rank, TAG_OFFER, &handover->offer, sizeof handover->offer);
    }
}

static void offer_all(const Exchange *exchange)
{
    for (int i = 0; i < exchange->trade_count; i++) {
        const Parcel *parcel = &exchange->trades[i].sent;
        Handover *handover = &exchange->peer->sent[i];
        if (!parcel_goes_by(parcel, TRANSPORT_PEER))
            continue;
        handover->offer = make_offer(exchange, &parcel->view);
        handover->offered =
            message_send(exchange->team, parcel->rank, TAG_OFFER, &handover->offer, sizeof handover->offer);
        handover->taken = message_receive(exchange->team, parcel->rank, TAG_OFFER_TAKEN, NULL, 0);
    }
    exchange->peer->has_offered = true;
}

/* A reply does not wait for later offers, which may depend on it. */
static void pull_and_reply(const Exchange *exchange)
{
    PeerTransport *peer = exchange->peer;
    for (; peer->pulled < exchange->trade_count && message_is_done(&peer->received[peer->pulled].offered);
         peer->pulled++)
        if (parcel_goes_by(&exchange->trades[peer->pulled].received, TRANSPORT_PEER))
            pull(exchange, &exchange->trades[peer->pulled].received, &peer->received[peer->pulled].offer);
    if (peer->replied == peer->marked && peer->marked < peer->pulled) {
        DEVICE_CALL(exchange->device, mark, MARK_PEER_PULLED);
        peer->marked = peer->pulled;
    }
    if (peer->replied == peer->marked || !mark_is_passed(exchange->device, MARK_PEER_PULLED))
        return;
    for (; peer->replied < peer->marked; peer->replied++) {
        const Parcel *parcel = &exchange->trades[peer->replied].received;
        if (parcel_goes_by(parcel, TRANSPORT_PEER))
            peer->received[peer->replied].taken = message_send(exchange->team, parcel->rank, TAG_OFFER_TAKEN, NULL, 0);
    }
}

static bool advance(Exchange *exchange)
{
    PeerTransport *peer = exchange->peer;
    if (!peer->has_offered && !mark_is_passed(exchange->device, MARK_PEER_READY))
        return false;
    if (!peer->has_offered)
        offer_all(exchange);
    pull_and_reply(exchange);
    bool over = peer->replied == exchange->trade_count;
    for (int i = 0; i < exchange->trade_count && over; i++)
        over = message_is_done(&peer->sent[i].offered) && message_is_done(&peer->sent[i].taken) &&
               message_is_done(&peer->received[i].taken);
    return over;
}

static void close_peer(Exchange *exchange)
{
    free(exchange->peer);
    exchange->peer = NULL;
}

const Transport PEER_TRANSPORT = {.start = start, .advance = advance, .close = close_peer};

bool peer_open(Exchange *exchange)
{
    size_t mappings = 0;
    for (int rank = 0; rank < exchange->team->size; rank++)
        mappings += exchange->pairings[rank].on_node ? MOST_LENT : 0;
    Error *error = exchange->device->error;
    exchange->peer = host_allocate((int64_t)(sizeof(PeerTransport) + mappings * sizeof(Mapping)), error);
    if (!team_agree(exchange->team, error))
        close_peer(exchange);
    return exchange->peer != NULL;
}

bool exchange_is_lent(const Exchange *exchange, const char *memory)
{
    return exchange->peer && find_lent(exchange->peer, memory);
}

bool peer_has_lent_many(const Exchange *exchange)
{
    return exchange->peer && exchange->peer->lent_count >= MANY_LENT;
}

void peer_recall(Exchange *exchange)
{
    PeerTransport *peer = exchange->peer;
    if (!peer)
        return;
    while (peer->mapping_count > 0)
        exchange->device->backend->close_import(exchange->device, peer->mappings[--peer->mapping_count].here);
    team_meet(exchange->team);
    peer->lent_count = 0;
}
