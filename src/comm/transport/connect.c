#include "comm/transport/connect.h"

#include "comm/node.h"
#include "comm/transport/transport.h"

#include <stdlib.h>

/* In the time that NCCL takes to open, the host carries about this much. */
#define NCCL_REPAYING_BYTES (4096 * MIB)
#define NCCL_LIBRARY_BYTES (512 * MIB)

static bool device_offers(const Device *device, TransportKind kind)
{
    if (kind == TRANSPORT_PEER)
        return device->backend->export_memory != NULL;
    return kind != TRANSPORT_NCCL || device->backend->network != NULL;
}

static void find_nodes(Exchange *exchange, const char *host)
{
    const Team *team = exchange->team;
    Error *error = exchange->device->error;
    HostName ours = "", *all = host_allocate(team->size * (int64_t)sizeof ours, error);
    text_append(ours, sizeof ours, "%s", host);
    exchange->pairings = host_allocate(team->size * (int64_t)sizeof *exchange->pairings, error);
    if (team_agree(team, error) && all && exchange->pairings) {
        team_gather(team, ours, all, sizeof ours);
        for (int rank = 0; rank < team->size; rank++) {
            bool on_node = strcmp(all[rank], ours) == 0;
            exchange->pairings[rank] = (Pairing){on_node, TRANSPORT_HOST, TRANSPORT_HOST};
            exchange->spans_nodes |= !on_node;
        }
    }
    free(all);
}

static bool refuse(const Exchange *exchange, const char *why)
{
    return error_set(exchange->device->error, STATUS_REFUSED, "transport = %s, but %s",
                     TRANSPORT_NAMES[exchange->asked], why);
}

bool exchange_set_up(Exchange *exchange, const Team *team, Device *device, const Log *log, TransportKind asked,
                     const char *host)
{
    *exchange = (Exchange){.team = team, .device = device, .log = *log, .asked = asked};
    exchange->log.speaks = team->rank == 0;
    find_nodes(exchange, host);
    Error why = {0};
    if (!device_offers(device, asked))
        error_set(&why, STATUS_FAILED, "that joins GPUs, and the job runs on the CPU; use auto or host");
    else if (asked == TRANSPORT_PEER && exchange->spans_nodes)
        error_set(&why, STATUS_FAILED, "the ranks are on several nodes; auto uses peer within each");
    else if (asked == TRANSPORT_NCCL && error_ok(device->error))
        device->backend->network->load(device, &why);
    return team_agree(team, &why) ? error_ok(device->error) : refuse(exchange, why.message);
}

static bool may_use(const Exchange *exchange, TransportKind kind)
{
    return exchange->asked == kind || (exchange->asked == TRANSPORT_AUTO && device_offers(exchange->device, kind) &&
                                       (kind != TRANSPORT_NCCL || exchange->spans_nodes));
}

/* A batch plans its sample with an exchange that has only `asked`, and no device. */
bool exchange_wants_nccl(const Exchange *exchange, int64_t traffic)
{
    return exchange->asked == TRANSPORT_NCCL || exchange->nccl ||
           (exchange->spans_nodes && may_use(exchange, TRANSPORT_NCCL) && traffic >= NCCL_REPAYING_BYTES);
}

int64_t exchange_host_bytes(PieceSizes sizes)
{
    return sizes.host * 2 * HOST_SLOTS;
}

int64_t exchange_device_bytes(PieceSizes sizes)
{
    return 2 * sizes.nccl;
}

int64_t exchange_library_bytes(PieceSizes sizes)
{
    return sizes.nccl ? NCCL_LIBRARY_BYTES : 0;
}

static void stop_using(const Exchange *exchange, TransportKind kind)
{
    for (Pairing *pairing = exchange->pairings; pairing < exchange->pairings + exchange->team->size; pairing++) {
        pairing->sends_by = pairing->sends_by == kind ? TRANSPORT_HOST : pairing->sends_by;
        pairing->receives_by = pairing->receives_by == kind ? TRANSPORT_HOST : pairing->receives_by;
    }
}

static void tell_of_fallback(const Exchange *exchange, TransportKind kind, Error *why)
{
    if (team_agree(exchange->team, why))
        return;
    if (exchange->asked == kind)
        refuse(exchange, why->message);
    else
        log_note(&exchange->log, "using transport = host where %s does not work: %s", TRANSPORT_NAMES[kind],
                 why->message);
}

static void open_peer(Exchange *exchange)
{
    Error why = {0};
    if (exchange->peer || peer_open(exchange))
        transport_probe(exchange, TRANSPORT_PEER, &why);
    if (!error_ok(&why) && getenv("SLURM_JOB_ID"))
        text_append(why.message, sizeof why.message,
                    "; ranks see each other's GPUs with --gpus-per-node, and not --gpus-per-task");
    tell_of_fallback(exchange, TRANSPORT_PEER, &why);
}

static void open_nccl(Exchange *exchange, int64_t piece_bytes)
{
    Error why = {0};
    if (nccl_open(exchange, piece_bytes, &why) && !exchange->tried[TRANSPORT_NCCL]) {
        transport_probe(exchange, TRANSPORT_NCCL, &why);
        if (nccl_settle(exchange))
            nccl_trust(exchange);
    }
    if (!exchange->nccl) {
        stop_using(exchange, TRANSPORT_NCCL);
        exchange->tried[TRANSPORT_NCCL] = error_ok(exchange->device->error);
    }
    tell_of_fallback(exchange, TRANSPORT_NCCL, &why);
}

static void find_used(Exchange *exchange)
{
    for (int rank = 0; rank < exchange->team->size; rank++)
        exchange->used[exchange->pairings[rank].sends_by] |= rank != exchange->team->rank;
}

bool exchange_open(Exchange *exchange, PieceSizes sizes)
{
    Error *error = exchange->device->error, why = {0};
    if (!team_agree(exchange->team, error) || exchange->team->size == 1 || !host_open(exchange, sizes.host, &why))
        return error_ok(error);
    if (!team_agree(exchange->team, &why) && !exchange->tried[TRANSPORT_HOST])
        log_note(&exchange->log, "ranks of one node exchange through MPI, and not through shared memory: %s",
                 why.message);
    exchange->tried[TRANSPORT_HOST] = true;
    if (!exchange->tried[TRANSPORT_PEER] && may_use(exchange, TRANSPORT_PEER))
        open_peer(exchange);
    if (sizes.nccl && (exchange->nccl || !exchange->tried[TRANSPORT_NCCL] || exchange->asked == TRANSPORT_NCCL) &&
        team_agree(exchange->team, error))
        open_nccl(exchange, sizes.nccl);
    find_used(exchange);
    return team_agree(exchange->team, error);
}

void exchange_rest(Exchange *exchange)
{
    peer_recall(exchange);
    if (exchange->nccl && !nccl_settle(exchange)) {
        stop_using(exchange, TRANSPORT_NCCL);
        exchange->tried[TRANSPORT_NCCL] = false;
    }
}

void exchange_close(Exchange *exchange)
{
    NCCL_TRANSPORT.close(exchange);
    PEER_TRANSPORT.close(exchange);
    HOST_TRANSPORT.close(exchange);
    free(exchange->pairings);
    exchange->pairings = NULL;
}

void exchange_recall(Exchange *exchange, bool wanted)
{
    if (exchange->peer && team_reduce_one(exchange->team, REDUCE_MAX, wanted || peer_has_lent_many(exchange)))
        peer_recall(exchange);
}

Label exchange_label(Exchange *exchange, const Team *all)
{
    static const TransportKind FASTEST_FIRST[] = {TRANSPORT_PEER, TRANSPORT_NCCL, TRANSPORT_HOST};
    Label label = {""};
    team_reduce(all, REDUCE_MAX, exchange->used, TRANSPORT_COUNT);
    for (int i = 0; i < COUNT_OF(FASTEST_FIRST); i++)
        if (exchange->used[FASTEST_FIRST[i]])
            text_append(label.text, sizeof label.text, "%s%s", *label.text ? "+" : "",
                        TRANSPORT_NAMES[FASTEST_FIRST[i]]);
    bool nothing_to_choose = exchange->asked == TRANSPORT_AUTO && exchange->team->size == 1;
    if (!*label.text)
        text_append(label.text, sizeof label.text, "%s", nothing_to_choose ? "none" : TRANSPORT_NAMES[exchange->asked]);
    return label;
}
