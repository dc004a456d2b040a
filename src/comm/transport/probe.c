/* Trying a transport on a known pattern, pair by pair. */
#include "comm/transport/transport.h"

enum { PATTERN_BYTES = 4096, PROBE_BYTES = 2 * PATTERN_BYTES };

/* The rank so many places on, if the pair might use the transport. */
static int candidate(const Exchange *exchange, TransportKind kind, int distance)
{
    int rank = team_rank_at(exchange->team, distance);
    return exchange->asked == kind || exchange->pairings[rank].on_node == (kind == TRANSPORT_PEER) ? rank : NO_RANK;
}

static void make_pattern(int rank, unsigned char *pattern)
{
    for (int i = 0; i < PATTERN_BYTES; i++)
        pattern[i] = (unsigned char)random_bits(rank, i);
}

static View pattern_view(void *memory, bool on_device)
{
    View view = view_dense(memory, TYPE_UINT8, 1, (Rect){.frames = 1, .rows = 1, .columns = PATTERN_BYTES});
    view.on_device = on_device;
    return view;
}

static void copy_and_wait(Device *device, View to, View from)
{
    DEVICE_CALL(device, copy, &to, &from);
    DEVICE_CALL(device, finish);
}

/* `memory` has this rank's pattern, and room for another. Returns whether that of `from` has come, if any. */
static bool trade_patterns(Exchange *exchange, int to, int from, char *memory, Error *fault)
{
    Device *device = exchange->device;
    Error *error = device->error;
    Trade trade = {.between_devices = true};
    if (to != NO_RANK)
        trade.sent = (Parcel){.rank = to, .view = pattern_view(memory, true)};
    if (from != NO_RANK)
        trade.received = (Parcel){.rank = from, .view = pattern_view(memory + PATTERN_BYTES, true)};
    device->error = fault;
    exchange_add(exchange, &trade);
    exchange_finish(exchange);
    unsigned char got[PATTERN_BYTES] = {0}, want[PATTERN_BYTES] = {0};
    if (from != NO_RANK) {
        make_pattern(from, want);
        copy_and_wait(device, pattern_view(got, false), trade.received.view);
    }
    device->error = error;
    return memcmp(got, want, sizeof want) == 0;
}

/* Leaves the transport to the pairs that pass. */
static void probe_pairs(Exchange *exchange, TransportKind kind, char *memory, Error *why)
{
    const Team *team = exchange->team;
    Error missing = {0};
    for (int distance = 1; distance < team->size; distance++) {
        int to = candidate(exchange, kind, distance), from = candidate(exchange, kind, -distance);
        if (to != NO_RANK)
            exchange->pairings[to].sends_by = kind;
        if (from != NO_RANK)
            exchange->pairings[from].receives_by = kind;
        Error fault = {0};
        bool arrived = trade_patterns(exchange, to, from, memory, &fault), delivered = true;
        team_exchange(team, from, &arrived, sizeof arrived, to, &delivered, sizeof delivered);
        if (!delivered)
            exchange->pairings[to].sends_by = TRANSPORT_HOST;
        if (!arrived) {
            exchange->pairings[from].receives_by = TRANSPORT_HOST;
            error_set(&missing, STATUS_FAILED, "a test pattern from rank %d did not reach rank %d whole",
                      team->first + from, team->first + team->rank);
        }
        if (!error_ok(&fault))
            error_set(why, STATUS_FAILED, "on rank %d, %s", team->first + team->rank, fault.message);
    }
    /* A failure that some rank has seen itself is likely to be the cause of the others. */
    if (team_agree(team, why))
        *why = missing;
}

void transport_probe(Exchange *exchange, TransportKind kind, Error *why)
{
    Device *device = exchange->device;
    char *memory = device->backend->allocate(device, PROBE_BYTES, false);
    unsigned char pattern[PATTERN_BYTES];
    make_pattern(exchange->team->rank, pattern);
    copy_and_wait(device, pattern_view(memory, true), pattern_view(pattern, false));
    if (team_agree(exchange->team, device->error)) {
        probe_pairs(exchange, kind, memory, why);
        exchange->tried[kind] = true;
    }
    peer_recall(exchange);
    if (memory)
        device->backend->release(device, memory, PROBE_BYTES, false);
}
