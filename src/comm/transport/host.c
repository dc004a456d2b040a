/*
 * The transport that always works. A piece is copied into a slot of the sender's outbox. On a node that is a window
 * which the receiver has mapped, so only the slot's number is sent, and the receiver says when it has taken the piece.
 * Otherwise MPI carries the piece to the receiver's inbox. Several pieces are under way in each direction.
 */
#include "comm/transport/transport.h"
#include "comm/window.h"

#include <stdlib.h>

typedef struct Piece {
    int rank;
    View view;
    int slot; /* of the sender */
    Message message, reply;
} Piece;

/* The pieces of one direction. Each counter says how many have come that far. */
typedef struct Stream {
    int trade;
    int64_t next; /* piece of that trade */
    int64_t begun, moved, emptied, ended;
    Piece pieces[HOST_SLOTS];
} Stream;

typedef struct Neighbour {
    char *window; /* its outbox, if this rank has mapped that */
    bool maps_ours;
} Neighbour;

typedef struct HostTransport {
    int64_t slot_bytes, capacity; /* of a slot */
    char *outbox, *inbox;
    bool outbox_is_window;
    Stream out, in;
    Neighbour neighbours[];
} HostTransport;

static int64_t box_bytes(const HostTransport *host)
{
    return HOST_SLOTS * host->capacity;
}

static View slot_view(const HostTransport *host, char *box, int64_t slot, const View *like)
{
    return view_dense(box + slot % HOST_SLOTS * host->capacity, like->type, like->channels, like->rect);
}

/* Returns the trade that the stream's next piece belongs to, or NULL if there is no piece or no slot for it. */
static const Trade *begin_piece(const Exchange *exchange, Stream *stream)
{
    const HostTransport *host = exchange->host;
    while (stream->trade < exchange->trade_count && stream->begun - stream->ended < HOST_SLOTS) {
        const Trade *trade = &exchange->trades[stream->trade];
        const Parcel *parcel = stream == &host->out ? &trade->sent : &trade->received;
        View view = parcel_piece(parcel, TRANSPORT_HOST, host->slot_bytes, stream->next++);
        if (!rect_is_empty(view.rect)) {
            stream->pieces[stream->begun % HOST_SLOTS] = (Piece){.rank = parcel->rank, .view = view};
            return trade;
        }
        stream->trade++;
        stream->next = 0;
    }
    return NULL;
}

static bool copy_is_queued(const Exchange *exchange, const View *view)
{
    return view->on_device && !exchange->device->backend->immediate;
}

static void copy(const Exchange *exchange, const View *to, const View *from, int mark)
{
    Device *device = exchange->device;
    if (copy_is_queued(exchange, to) || copy_is_queued(exchange, from)) {
        DEVICE_CALL(device, copy, to, from);
        DEVICE_CALL(device, mark, mark);
    } else if (!exchange->spoiled) {
        view_copy(to, from, exchange->helped ? 1 : device->threads);
    }
}

static bool is_copied(const Exchange *exchange, const Piece *piece, int mark)
{
    return !copy_is_queued(exchange, &piece->view) || mark_is_passed(exchange->device, mark);
}

static void end_pieces(Stream *stream, int64_t most)
{
    for (; stream->ended < most; stream->ended++) {
        Piece *piece = &stream->pieces[stream->ended % HOST_SLOTS];
        if (!message_is_done(&piece->message) || !message_is_done(&piece->reply))
            return;
    }
}

static void post_filled(const Exchange *exchange)
{
    HostTransport *host = exchange->host;
    for (Stream *out = &host->out; out->moved < out->begun; out->moved++) {
        Piece *piece = &out->pieces[out->moved % HOST_SLOTS];
        if (!is_copied(exchange, piece, MARK_HOST_SENT + piece->slot))
            return;
        if (host->neighbours[piece->rank].maps_ours) {
            piece->message = message_send(exchange->team, piece->rank, TAG_PIECE, &piece->slot, sizeof piece->slot);
            piece->reply = message_receive(exchange->team, piece->rank, TAG_PIECE_TAKEN, NULL, 0);
        } else {
            View slot = slot_view(host, host->outbox, piece->slot, &piece->view);
            piece->message =
                message_send(exchange->team, piece->rank, TAG_PIECE, slot.data, (int)view_dense_bytes(&slot));
        }
    }
}

static void send_pieces(const Exchange *exchange)
{
    HostTransport *host = exchange->host;
    Stream *out = &host->out;
    post_filled(exchange);
    end_pieces(out, out->moved);
    for (const Trade *trade; (trade = begin_piece(exchange, out));) {
        Piece *piece = &out->pieces[out->begun % HOST_SLOTS];
        piece->slot = (int)(out->begun++ % HOST_SLOTS);
        View slot = slot_view(host, host->outbox, piece->slot, &piece->view);
        if (trade->read)
            trade->read(trade->origin, trade->reader, &slot);
        else
            copy(exchange, &slot, &piece->view, MARK_HOST_SENT + piece->slot);
        post_filled(exchange);
    }
}

static void reply_to_emptied(const Exchange *exchange)
{
    HostTransport *host = exchange->host;
    for (Stream *in = &host->in; in->emptied < in->moved; in->emptied++) {
        Piece *piece = &in->pieces[in->emptied % HOST_SLOTS];
        if (!is_copied(exchange, piece, MARK_HOST_RECEIVED + (int)(in->emptied % HOST_SLOTS)))
            return;
        if (host->neighbours[piece->rank].window)
            piece->reply = message_send(exchange->team, piece->rank, TAG_PIECE_TAKEN, NULL, 0);
    }
}

static void receive_pieces(const Exchange *exchange)
{
    HostTransport *host = exchange->host;
    Stream *in = &host->in;
    reply_to_emptied(exchange);
    while (in->moved < in->begun && message_is_done(&in->pieces[in->moved % HOST_SLOTS].message)) {
        const Piece *piece = &in->pieces[in->moved % HOST_SLOTS];
        char *window = host->neighbours[piece->rank].window;
        View slot = window ? slot_view(host, window, piece->slot, &piece->view)
                           : slot_view(host, host->inbox, in->moved, &piece->view);
        copy(exchange, &piece->view, &slot, MARK_HOST_RECEIVED + (int)(in->moved++ % HOST_SLOTS));
        reply_to_emptied(exchange);
    }
    end_pieces(in, in->emptied);
    for (; begin_piece(exchange, in); in->begun++) {
        Piece *piece = &in->pieces[in->begun % HOST_SLOTS];
        if (host->neighbours[piece->rank].window) {
            piece->message = message_receive(exchange->team, piece->rank, TAG_PIECE, &piece->slot, sizeof piece->slot);
        } else {
            View slot = slot_view(host, host->inbox, in->begun, &piece->view);
            piece->message =
                message_receive(exchange->team, piece->rank, TAG_PIECE, slot.data, (int)view_dense_bytes(&slot));
        }
    }
}

static void start(Exchange *exchange)
{
    exchange->host->out = exchange->host->in = (Stream){0};
}

static bool is_over(const Exchange *exchange, const Stream *stream)
{
    return stream->trade == exchange->trade_count && stream->ended == stream->begun;
}

static bool advance(Exchange *exchange)
{
    send_pieces(exchange);
    receive_pieces(exchange);
    return is_over(exchange, &exchange->host->out) && is_over(exchange, &exchange->host->in);
}

static void close_host(Exchange *exchange)
{
    HostTransport *host = exchange->host;
    Device *device = exchange->device;
    if (!host)
        return;
    for (int rank = 0; rank < exchange->team->size; rank++)
        if (host->neighbours[rank].window)
            window_unmap(device, host->neighbours[rank].window, box_bytes(host));
    if (host->outbox_is_window)
        window_unmap(device, host->outbox, box_bytes(host));
    else if (host->outbox)
        device->backend->release(device, host->outbox, box_bytes(host), true);
    if (host->inbox)
        device->backend->release(device, host->inbox, box_bytes(host), true);
    free(host);
    exchange->host = NULL;
}

const Transport HOST_TRANSPORT = {.start = start, .advance = advance, .close = close_host};

/* The rank so many places on, if it is on this node. */
static int neighbour_at(const Exchange *exchange, int distance)
{
    int rank = team_rank_at(exchange->team, distance);
    return exchange->pairings[rank].on_node ? rank : NO_RANK;
}

/* Returns whether every other rank's window is mapped. */
static bool share_windows(const Exchange *exchange, Error *why)
{
    HostTransport *host = exchange->host;
    const Team *team = exchange->team;
    bool has_neighbour = false, all = true;
    for (int rank = 0; rank < team->size; rank++)
        has_neighbour |= rank != team->rank && exchange->pairings[rank].on_node;
    WindowName ours = {0};
    host->outbox = has_neighbour ? window_create(exchange->device, box_bytes(host), &ours, why) : NULL;
    host->outbox_is_window = host->outbox != NULL;
    for (int distance = 1; distance < team->size; distance++) {
        int to = neighbour_at(exchange, distance), from = neighbour_at(exchange, -distance);
        WindowName theirs = {0};
        team_exchange(team, to, &ours, sizeof ours, from, &theirs, sizeof theirs);
        Error refusal = {0};
        char *window = theirs.process ? window_map(exchange->device, box_bytes(host), &theirs, &refusal) : NULL;
        if (!error_ok(&refusal))
            error_set(why, STATUS_FAILED, "rank %d cannot map the memory of rank %d: %s", team->first + team->rank,
                      team->first + from, refusal.message);
        bool mapped = window != NULL, maps_ours = false;
        team_exchange(team, from, &mapped, sizeof mapped, to, &maps_ours, sizeof maps_ours);
        if (mapped)
            host->neighbours[from].window = window;
        if (maps_ours)
            host->neighbours[to].maps_ours = true;
        all &= mapped;
    }
    window_withdraw(&ours);
    return all;
}

bool host_open(Exchange *exchange, int64_t slot_bytes, Error *why)
{
    Device *device = exchange->device;
    if (exchange->host && slot_bytes <= exchange->host->capacity) {
        exchange->host->slot_bytes = slot_bytes;
        return true;
    }
    close_host(exchange);
    HostTransport *host = exchange->host =
        host_allocate((int64_t)(sizeof *host + exchange->team->size * sizeof *host->neighbours), device->error);
    if (team_agree(exchange->team, device->error) && host) {
        host->slot_bytes = host->capacity = slot_bytes;
        if (!share_windows(exchange, why))
            host->inbox = device->backend->allocate(device, box_bytes(host), true);
        if (!host->outbox)
            host->outbox = device->backend->allocate(device, box_bytes(host), true);
    }
    if (!team_agree(exchange->team, device->error))
        close_host(exchange);
    return exchange->host != NULL;
}
