#include "engine/gather.h"

/* A want that wraps is two rectangles of real rows. `shift` leads from real row numbers to the want's. */
static Rect want_half(Rect want, int64_t height, int half, int64_t *shift)
{
    *shift = 0;
    if (rect_is_empty(want))
        return want;
    *shift = want.row - modulo(want.row, height) + half * height;
    return rect_with_rows(want, greatest(want.row - *shift, 0), least(want.row + want.rows - *shift, height));
}

/* The part of `to` that takes these real rows. */
static View destination(const View *to, Rect real, int64_t shift)
{
    real.row += shift;
    View part = view_part(to, real);
    part.rect.row -= shift;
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
            View piece = view_part(received, in.view.rect);
            ring_send(ring, &in, &piece);
        }
    }
}

void band_gather(const Band *band, Context *context, const Rect *wants, const View *to)
{
    int me = context->team->rank, ranks = context->team->size;
    for (int half = 0; half < 2; half++) {
        int64_t shift = 0, their_shift = 0;
        Rect mine = want_half(wants[me], band->info.rows, half, &shift);
        /* In round d every rank serves the one d places on, so the rounds match without any agreement. */
        for (int distance = 0; distance < ranks; distance++) {
            int taker = (me + distance) % ranks, giver = (me + ranks - distance) % ranks;
            Rect sent =
                rect_intersect(want_half(wants[taker], band->info.rows, half, &their_shift), band_owned(band, me));
            View received = to ? destination(to, rect_intersect(mine, band_owned(band, giver)), shift) : (View){0};
            if (distance > 0)
                trade(band, context, taker, sent, giver, &received);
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
            if (to) {
                View piece = view_part(to, slot.view.rect);
                ring_send(&context->ring, &slot, &piece);
            }
        }
    }
}
