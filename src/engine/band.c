#include "engine/band.h"

#include "core/checksum.h"
#include "formats/blocks.h"

#include <stdlib.h>
#include <unistd.h>

bool band_is_sequential(const Band *band)
{
    return band->store == STORE_INPUT && band->source->reader->sequential;
}

const Source *band_compressed_source(const Band *band)
{
    return band->store == STORE_INPUT && band->source->chunk_bytes > 0 ? band->source : NULL;
}

Rect band_owned(const Band *band, int rank)
{
    Rect whole = array_rect(&band->info);
    return band_is_sequential(band) ? rect_with_rows(whole, 0, rank == 0 ? whole.rows : 0)
                                    : split_band(band->split, whole, rank);
}

Rect band_with_ghosts(const Band *band, int rank, int64_t rows)
{
    Rect owned = band_owned(band, rank);
    return rect_with_rows(owned, owned.row - rows, owned.row + owned.rows + rows);
}

static int64_t device_bytes(const Band *band, int rank)
{
    return view_padded_bytes(band->info.type, band->info.channels, band_with_ghosts(band, rank, band->ghost_rows));
}

int64_t band_bytes(const Band *band)
{
    return band->store == STORE_DEVICE ? device_bytes(band, 0)
                                       : rect_pixels(band_owned(band, 0)) * array_pixel_bytes(&band->info);
}

int64_t band_pool_bytes(const Band *band, int rank)
{
    return band && !band->open && band->store == STORE_DEVICE ? device_bytes(band, rank) : 0;
}

bool band_is_viewable(const Band *band, int rank, Rect rect)
{
    return band->store == STORE_DEVICE && rect_contains(band_with_ghosts(band, rank, band->filled_ghost_rows), rect);
}

Band band_frame(const Band *band, int64_t frame)
{
    assert(band->store != STORE_INPUT);
    Band part = *band;
    part.info.frames = part.view.rect.frames = part.region.rect.frames = 1;
    if (band->view.data)
        part.view.data += frame * band->view.frame_stride;
    part.region.offset += frame * rect_pixels(part.region.rect) * array_pixel_bytes(&band->info);
    return part;
}

void band_open(Band *band, Context *context)
{
    if (band->open || band->store == STORE_NONE || !error_ok(context->error))
        return;
    assert(band->store != STORE_CHAIN);
    const ArrayInfo *info = &band->info;
    Rect owned = band_owned(band, context->team->rank);
    int64_t bytes = rect_pixels(owned) * array_pixel_bytes(info);
    band->open = true;
    if (band->store == STORE_DEVICE) {
        band->block = pool_take(&context->pool, device_bytes(band, context->team->rank));
        band->view = view_padded(band->block.data, info->type, info->channels,
                                 band_with_ghosts(band, context->team->rank, band->ghost_rows));
    } else if (band->store == STORE_HOST) {
        band->block = (Block){host_allocate(bytes, context->error), bytes};
        band->view = view_dense(band->block.data, info->type, info->channels, owned);
    } else if (band->store == STORE_SCRATCH) {
        bool reserved = false;
        int fd = file_open_scratch(context->scratch_folder, bytes, &reserved, context->error);
        band->region =
            (Region){.fd = fd, .rect = owned, .name = "a scratch file", .maps = reserved && file_can_map(fd)};
    } else if (band->store == STORE_OUTPUT) {
        band->region = *band->file;
    } else if (!rect_is_empty(owned)) {
        source_open(band->source, context->error);
    }
}

void band_close(Band *band, Context *context)
{
    if (!band->open)
        return;
    band->open = false;
    if (band->store == STORE_DEVICE)
        pool_give(&context->pool, &band->block);
    else if (band->store == STORE_HOST)
        free(band->block.data);
    else if (band->store == STORE_SCRATCH && band->region.fd >= 0)
        close(band->region.fd);
    else if (band->store == STORE_INPUT)
        source_finish(band->source, context->error);
}

void band_swap(Band *a, Band *b)
{
    assert(a->store == b->store && a->ghost_rows == b->ghost_rows && a->split.axis == b->split.axis);
    Band first = *a;
    a->block = b->block;
    a->view = b->view;
    a->region = b->region;
    b->block = first.block;
    b->view = first.view;
    b->region = first.region;
}

void band_fill(const Band *band, Context *context, const View *to)
{
    if (!error_ok(context->error))
        return;
    int threads = context->device->threads;
    View held = view_part(&band->view, to->rect);
    double start = clock_now();
    if (band->store == STORE_HOST)
        view_copy(to, &held, threads);
    else if (band->store == STORE_INPUT)
        source_read(band->source, to, threads, context->error);
    else
        region_read(&band->region, to, threads, context->error);
    context_charge(context, PHASE_READ, start);
}

void band_fill_slot(const Band *band, Context *context, const Slot *slot)
{
    if (band->store != STORE_DEVICE) {
        band_fill(band, context, &slot->view);
        return;
    }
    View held = view_part(&band->view, slot->view.rect);
    ring_fill(&context->ring, slot, &held);
    ring_await(&context->ring, slot);
}

void band_read(const Band *band, Context *context, const View *to)
{
    if (band->store == STORE_DEVICE && to->on_device) {
        View held = view_part(&band->view, to->rect);
        DEVICE_CALL(context->device, copy, to, &held);
        return;
    }
    if (band->store == STORE_INPUT)
        band->source->expected = to->rect;
    bool on_host = !to->on_device || context->device->backend->immediate;
    if (band->store == STORE_INPUT && on_host && blocks_fit_in_place(band->source, to)) {
        band_fill(band, context, to);
        return;
    }
    Grid grid = ring_grid(&context->ring, to->rect, array_pixel_bytes(&band->info));
    for (int64_t i = 0; i < grid_count(grid, to->rect) && error_ok(context->error); i++) {
        View piece = view_part(to, grid_piece(grid, to->rect, i));
        Slot slot = ring_take(&context->ring, to->type, to->channels, piece.rect);
        band_fill_slot(band, context, &slot);
        ring_send(&context->ring, &slot, &piece);
    }
}

static void drain_slot(const Band *band, Context *context, const Slot *slot)
{
    ring_await(&context->ring, slot);
    if (!error_ok(context->error))
        return;
    double start = clock_now();
    if (band->store == STORE_HOST) {
        View held = view_part(&band->view, slot->view.rect);
        view_copy(&held, &slot->view, context->device->threads);
    } else {
        region_write(&band->region, &slot->view, context->device->threads, context->error);
    }
    context_charge(context, PHASE_WRITE, start);
}

void band_write(const Band *band, Context *context, const View *from)
{
    Grid grid = ring_grid(&context->ring, from->rect, array_pixel_bytes(&band->info));
    int64_t count = grid_count(grid, from->rect);
    Slot slots[2];
    /* Each piece leaves the device while the one before it is written. */
    for (int64_t i = 0; i <= count && error_ok(context->error); i++) {
        if (i < count) {
            View piece = view_part(from, grid_piece(grid, from->rect, i));
            slots[i % 2] = ring_take(&context->ring, from->type, from->channels, piece.rect);
            ring_fill(&context->ring, &slots[i % 2], &piece);
        }
        if (i > 0)
            drain_slot(band, context, &slots[(i - 1) % 2]);
    }
}

uint64_t band_copy(const Band *to, const Band *from, Context *context)
{
    uint64_t sum = 0;
    Rect owned = band_owned(to, context->team->rank);
    Grid grid = ring_grid(&context->ring, owned, array_pixel_bytes(&to->info));
    DEVICE_CALL(context->device, finish);
    for (int64_t i = 0; i < grid_count(grid, owned) && error_ok(context->error); i++) {
        Slot slot = ring_take(&context->ring, to->info.type, to->info.channels, grid_piece(grid, owned, i));
        band_fill_slot(from, context, &slot);
        sum += error_ok(context->error) ? checksum_of_part(&to->info, &slot.view, context->device->threads) : 0;
        if (to->store == STORE_DEVICE) {
            View held = view_part(&to->view, slot.view.rect);
            ring_send(&context->ring, &slot, &held);
        } else {
            drain_slot(to, context, &slot);
        }
    }
    DEVICE_CALL(context->device, finish);
    return sum;
}
