#include "engine/gather.h"

#include "engine/wrap.h"

#include <stdlib.h>

/* A rectangle that all ranks want is relayed if it comes to this much for each. */
#define RELAYED_BYTES (64 * KIB)

/* One rank's part in bringing a rectangle that does not wrap. */
typedef struct Gather {
    const Band *band;
    Context *context;
    const View *from; /* what this rank sends lies in this, or if that is NULL in a file */
    View to;          /* it has no memory if nothing is to be received */
    bool to_device;
} Gather;

static void read_file(const void *band, void *context, const View *to)
{
    band_fill(band, context, to);
}

static Gather gather_of(const Band *band, Context *context, const View *to)
{
    bool in_memory = band->store == STORE_DEVICE || band->store == STORE_HOST;
    return (Gather){.band = band,
                    .context = context,
                    .from = in_memory ? &band->view : NULL,
                    .to = to ? *to : (View){0},
                    .to_device = !to || to->on_device};
}

static int rank_at(const Gather *gather, int distance)
{
    return team_rank_at(gather->context->team, distance);
}

/* In round d every rank serves the one d places on, so the rounds match without any agreement. */
static void add_round(const Gather *gather, int distance, Rect sent, Rect received)
{
    const Band *band = gather->band;
    Context *context = gather->context;
    Trade trade = {.sent = {.rank = rank_at(gather, distance)},
                   .received = {.rank = rank_at(gather, -distance), .view = view_part(&gather->to, received)},
                   .between_devices = gather->from && gather->from->on_device && gather->to_device};
    if (gather->from) {
        trade.sent.view = view_part(gather->from, sent);
    } else {
        trade.sent.view = view_dense(NULL, band->info.type, band->info.channels, sent);
        trade.read = read_file;
        trade.origin = band;
        trade.reader = context;
    }
    context->spent.received_bytes += (double)view_dense_bytes(&trade.received.view);
    if (context->exchange.trade_count == MAX_TRADES)
        gather_finish(context);
    exchange_add(&context->exchange, &trade);
}

static Rect part_of_rank(const Gather *gather, Rect rect, int distance)
{
    return rect_intersect(rect, band_owned(gather->band, rank_at(gather, distance)));
}

static void read_own_part(const Gather *gather)
{
    View own = view_part(&gather->to, part_of_rank(gather, gather->to.rect, 0));
    if (!rect_is_empty(own.rect))
        band_read(gather->band, gather->context, &own);
}

static Rect slice_of_rank(const Gather *gather, Rect rect, int distance)
{
    return split_band(split_by_rows(gather->context->team->size), rect, rank_at(gather, distance));
}

/* What the rank at one distance passes on to that at another, which may own it already. */
static Rect relayed(const Gather *gather, Rect rect, int from, int to)
{
    Rect slice = slice_of_rank(gather, rect, from);
    return rect_equal(part_of_rank(gather, slice, to), slice) ? (Rect){0} : slice;
}

/* A few owners would take long to serve every rank. So each rank gets a slice from them, and serves that to all. */
static void relay(Gather *gather, Rect rect)
{
    int ranks = gather->context->team->size;
    for (int distance = 1; distance < ranks; distance++)
        add_round(gather, distance, part_of_rank(gather, slice_of_rank(gather, rect, distance), 0),
                  part_of_rank(gather, slice_of_rank(gather, rect, 0), -distance));
    gather_finish(gather->context);
    if (!rect_is_empty(gather->to.rect))
        gather->from = &gather->to;
    for (int distance = 1; distance < ranks; distance++)
        add_round(gather, distance, relayed(gather, rect, 0, distance), relayed(gather, rect, -distance, 0));
}

static bool is_worth_relaying(const Gather *gather, Rect rect)
{
    int ranks = gather->context->team->size, owners = 0;
    for (int distance = 0; distance < ranks; distance++)
        owners += !rect_is_empty(part_of_rank(gather, rect, distance));
    return gather->to_device && ranks > 2 * owners && rect.rows >= ranks &&
           rect_pixels(rect) * array_pixel_bytes(&gather->band->info) >= ranks * RELAYED_BYTES;
}

static void add_shared(const Band *band, Context *context, Rect rect, const View *to)
{
    Gather gather = gather_of(band, context, to);
    read_own_part(&gather);
    /* The owner's own copy serves the others, so a file is read once and the device's transports can be used. */
    if (band->store != STORE_DEVICE && gather.to_device)
        gather.from = &gather.to;
    if (is_worth_relaying(&gather, rect)) {
        relay(&gather, rect);
        return;
    }
    for (int distance = 1; distance < context->team->size; distance++)
        add_round(&gather, distance, part_of_rank(&gather, rect, 0), part_of_rank(&gather, rect, -distance));
}

void gather_add(const Band *band, Context *context, const Rect *wants, const View *to)
{
    int me = context->team->rank, ranks = context->team->size, pieces = 0;
    Rect whole = array_rect(&band->info);
    bool shared = true;
    for (int rank = 0; rank < ranks; rank++) {
        pieces = (int)greatest(pieces, wrap_count(wants[rank], whole));
        shared &= rect_equal(wants[rank], wants[me]);
    }
    if (shared && pieces > 0 && rect_contains(whole, wants[me])) {
        add_shared(band, context, wants[me], to);
        return;
    }
    for (int piece = 0; piece < pieces; piece++) {
        Gather gather = gather_of(band, context, to);
        if (to) {
            gather.to = view_part(to, wrap_piece(wants[me], whole, piece));
            gather.to.rect = wrap_real(gather.to.rect, whole);
        }
        read_own_part(&gather);
        for (int distance = 1; distance < ranks; distance++) {
            Rect wanted = wrap_real(wrap_piece(wants[rank_at(&gather, distance)], whole, piece), whole);
            add_round(&gather, distance, part_of_rank(&gather, wanted, 0),
                      part_of_rank(&gather, gather.to.rect, -distance));
        }
    }
}

void gather_finish(Context *context)
{
    bool travels = context->exchange.trade_count > 0;
    double start = clock_now(), reading = context->spent.seconds[PHASE_READ];
    exchange_finish(&context->exchange);
    if (travels)
        context_charge(context, PHASE_EXCHANGE, start + context->spent.seconds[PHASE_READ] - reading);
}

void band_gather(const Band *band, Context *context, const Rect *wants, const View *to)
{
    gather_add(band, context, wants, to);
    gather_finish(context);
}

void band_share(const Band *band, Context *context, Rect rect, const View *to)
{
    add_shared(band, context, rect, to);
    gather_finish(context);
}

void *band_fetch_whole(const Band *band, Context *context)
{
    void *values = host_allocate(array_bytes(&band->info), context->error);
    View whole = view_dense(values, band->info.type, band->info.channels, array_rect(&band->info));
    DEVICE_CALL(context->device, join);
    band_share(band, context, whole.rect, &whole);
    if (team_agree(context->team, context->error))
        return values;
    free(values);
    return NULL;
}

double band_fetch_single(const Band *band, Context *context)
{
    double value = 0;
    if (context->team->rank == 0 && error_ok(context->error)) {
        DEVICE_CALL(context->device, join);
        Slot slot = ring_take(&context->ring, band->info.type, 1, array_rect(&band->info));
        band_fill_slot(band, context, &slot);
        value = error_ok(context->error) ? element_load(slot.view.data, slot.view.type, 0) : 0;
    }
    team_broadcast(context->team, 0, &value, sizeof value);
    return value;
}
