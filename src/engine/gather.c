#include "engine/gather.h"

#include "engine/wrap.h"

#include <stdlib.h>

/* The part of `to` that takes this piece of its rectangle, numbered as in the array. */
static View real_part(const View *to, Rect piece, Rect whole)
{
    View part = view_part(to, piece);
    part.rect = wrap_real(piece, whole);
    return part;
}

static int slot_bytes(const Slot *slot)
{
    return (int)(slot->view.frame_stride * slot->view.rect.frames);
}

/* Sends `sent` to one rank while `received` comes from another. Either may be empty. */
static void trade(const Band *band, Context *context, int to, Rect sent, int from, const View *received)
{
    Ring *ring = &context->ring;
    int64_t pixel = array_pixel_bytes(&band->info);
    Grid out_grid = ring_grid(ring, sent, pixel), in_grid = ring_grid(ring, received->rect, pixel);
    int64_t out_count = grid_count(out_grid, sent), in_count = grid_count(in_grid, received->rect);
    for (int64_t i = 0; i < greatest(out_count, in_count); i++) {
        Slot out = {0}, in = {0};
        if (i < out_count) {
            out = ring_take(ring, band->info.type, band->info.channels, grid_piece(out_grid, sent, i));
            band_fill_slot(band, context, &out);
        }
        if (i < in_count)
            in = ring_take(ring, band->info.type, band->info.channels, grid_piece(in_grid, received->rect, i));
        double start = clock_now();
        team_exchange(context->team, i < out_count ? to : NO_RANK, out.view.data, slot_bytes(&out),
                      i < in_count ? from : NO_RANK, in.view.data, slot_bytes(&in));
        context_charge(context, PHASE_EXCHANGE, start);
        if (i < in_count) {
            context->spent.received_bytes += slot_bytes(&in);
            View piece = view_part(received, in.view.rect);
            ring_send(ring, &in, &piece);
        }
    }
}

void band_gather(const Band *band, Context *context, const Rect *wants, const View *to)
{
    int me = context->team->rank, ranks = context->team->size, pieces = 0;
    Rect whole = array_rect(&band->info);
    for (int rank = 0; rank < ranks; rank++)
        pieces = (int)greatest(pieces, wrap_count(wants[rank], whole));
    for (int piece = 0; piece < pieces; piece++) {
        View mine = to ? real_part(to, wrap_piece(wants[me], whole, piece), whole) : (View){0};
        /* In round d every rank serves the one d places on, so the rounds match without any agreement. */
        for (int distance = 0; distance < ranks; distance++) {
            int taker = (me + distance) % ranks, giver = (me + ranks - distance) % ranks;
            Rect wanted = wrap_real(wrap_piece(wants[taker], whole, piece), whole);
            View received = view_part(&mine, rect_intersect(mine.rect, band_owned(band, giver)));
            if (distance > 0)
                trade(band, context, taker, rect_intersect(wanted, band_owned(band, me)), giver, &received);
            else if (!rect_is_empty(received.rect))
                band_read(band, context, &received);
        }
    }
}

void band_share(const Band *band, Context *context, Rect rect, const View *to)
{
    const Team *team = context->team;
    if (team->size == 1) {
        if (to)
            band_read(band, context, to);
        return;
    }
    for (int owner = 0; owner < team->size; owner++) {
        Rect part = rect_intersect(rect, band_owned(band, owner));
        Grid grid = ring_grid(&context->ring, part, array_pixel_bytes(&band->info));
        for (int64_t i = 0; i < grid_count(grid, part); i++) {
            Slot slot = ring_take(&context->ring, band->info.type, band->info.channels, grid_piece(grid, part, i));
            if (owner == team->rank)
                band_fill_slot(band, context, &slot);
            double start = clock_now();
            team_broadcast(team, owner, slot.view.data, slot_bytes(&slot));
            context_charge(context, PHASE_EXCHANGE, start);
            if (owner != team->rank)
                context->spent.received_bytes += slot_bytes(&slot);
            if (to) {
                View piece = view_part(to, slot.view.rect);
                ring_send(&context->ring, &slot, &piece);
            }
        }
    }
}

void *band_fetch_whole(const Band *band, Context *context)
{
    void *values = host_allocate(array_bytes(&band->info), context->error);
    View whole = view_dense(values, band->info.type, band->info.channels, array_rect(&band->info));
    band_share(band, context, whole.rect, &whole);
    if (team_agree(context->team, context->error))
        return values;
    free(values);
    return NULL;
}
