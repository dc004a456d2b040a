#include "comm/transport/transport.h"

#include <time.h>

/* Less than this is over before a thread has started. */
#define HELPED_BYTES MIB
enum { HELPER_NAP_NANOSECONDS = 20000 };

const char *const TRANSPORT_NAMES[] = {
    [TRANSPORT_HOST] = "host",
    [TRANSPORT_PEER] = "peer",
    [TRANSPORT_NCCL] = "nccl",
    [TRANSPORT_AUTO] = "auto",
};

static const Transport *const TRANSPORTS[] = {
    [TRANSPORT_HOST] = &HOST_TRANSPORT,
    [TRANSPORT_PEER] = &PEER_TRANSPORT,
    [TRANSPORT_NCCL] = &NCCL_TRANSPORT,
};

void exchange_add(Exchange *exchange, const Trade *trade)
{
    if (rect_is_empty(trade->sent.view.rect) && rect_is_empty(trade->received.view.rect))
        return;
    assert(!exchange->started && exchange->trade_count < MAX_TRADES && !(trade->read && trade->between_devices));
    Trade *added = &exchange->trades[exchange->trade_count++];
    *added = *trade;
    added->sent.by = trade->between_devices ? exchange->pairings[trade->sent.rank].sends_by : TRANSPORT_HOST;
    added->received.by = trade->between_devices ? exchange->pairings[trade->received.rank].receives_by : TRANSPORT_HOST;
}

static bool has_parcels(const Exchange *exchange, TransportKind kind)
{
    for (const Trade *trade = exchange->trades; trade < exchange->trades + exchange->trade_count; trade++)
        if (parcel_goes_by(&trade->sent, kind) || parcel_goes_by(&trade->received, kind))
            return true;
    return false;
}

static void start(Exchange *exchange)
{
    exchange->started = true;
    exchange->spoiled = !error_ok(exchange->device->error);
    for (TransportKind kind = 0; kind < TRANSPORT_COUNT; kind++)
        if (has_parcels(exchange, kind))
            TRANSPORTS[kind]->start(exchange);
}

static void *help(void *data)
{
    Exchange *exchange = data;
    while (!exchange->helper_stops && !HOST_TRANSPORT.advance(exchange))
        nanosleep(&(struct timespec){0, HELPER_NAP_NANOSECONDS}, NULL);
    return NULL;
}

/* A second thread only copies memory. It reads no file, so it cannot fail. */
static bool is_worth_helping(const Exchange *exchange)
{
    int64_t bytes = 0;
    for (const Trade *trade = exchange->trades; trade < exchange->trades + exchange->trade_count; trade++) {
        if (trade->read)
            return false;
        bytes += view_dense_bytes(&trade->sent.view) + view_dense_bytes(&trade->received.view);
    }
    return bytes >= HELPED_BYTES && team_thread_may_call();
}

void exchange_start(Exchange *exchange)
{
    assert(exchange->device->backend->immediate);
    start(exchange);
    if (!has_parcels(exchange, TRANSPORT_HOST))
        return;
    exchange->helper_stops = false;
    exchange->helped = is_worth_helping(exchange);
    if (!exchange->helped || pthread_create(&exchange->helper, NULL, help, exchange) != 0) {
        exchange->helped = false;
        HOST_TRANSPORT.advance(exchange);
    }
}

void exchange_finish(Exchange *exchange)
{
    if (exchange->helped) {
        exchange->helper_stops = true;
        pthread_join(exchange->helper, NULL);
        exchange->helped = false;
    }
    if (!exchange->started)
        start(exchange);
    bool busy[TRANSPORT_COUNT];
    for (TransportKind kind = 0; kind < TRANSPORT_COUNT; kind++)
        busy[kind] = has_parcels(exchange, kind);
    for (bool any = true; any;) {
        any = false;
        for (TransportKind kind = 0; kind < TRANSPORT_COUNT; kind++)
            any |= busy[kind] = busy[kind] && !TRANSPORTS[kind]->advance(exchange);
    }
    exchange->trade_count = 0;
    exchange->started = false;
}
