#include "engine/sweep.h"

#include "engine/gather.h"
#include "engine/wrap.h"

enum { OUTPUT = MAX_INPUTS };
enum {
    MOST_MEASURED_TILES = 1 << 15,
    SAMPLED_HEAD = 1 << 13,
    SAMPLED_STRETCHES = 32,
    SAMPLED_STRETCH = 64,
    SAMPLED_END_RANKS = 2,
};

static Tile tile_at(const Sweep *sweep, int rank, int64_t index)
{
    Tile tile = {.index = index};
    sweep->locate(sweep->op, rank, &tile);
    return tile;
}

/* A plain copy onto the device needs no buffer: it is fetched straight into place. */
static bool fetches_into_output(const Sweep *sweep)
{
    return !sweep->compute && sweep->output->store == STORE_DEVICE;
}

static bool input_is_buffered(const Sweep *sweep, int rank, const Tile *tile, int i)
{
    return !rect_is_empty(tile->inputs[i]) && !band_is_viewable(sweep->inputs[i], rank, tile->inputs[i]) &&
           !fetches_into_output(sweep);
}

static bool output_is_buffered(const Sweep *sweep, const Tile *tile)
{
    return sweep->compute && sweep->output && sweep->output->store != STORE_DEVICE && !rect_is_empty(tile->output);
}

/* What the tile before read too is still there. */
static bool input_repeats(const Tile *before, const Tile *tile, int i)
{
    return tile->index > 0 && rect_equal(before->inputs[i], tile->inputs[i]);
}

static bool is_in_ghosts(const Band *band, int rank, Rect rect)
{
    return band->filled_ghost_rows > 0 && band_is_viewable(band, rank, rect);
}

static void buffers_count(Buffers *pair, const Band *band, Rect rect)
{
    pair->slot_bytes = greatest(pair->slot_bytes, view_padded_bytes(band->info.type, band->info.channels, rect));
    pair->uses++;
}

static int64_t buffers_bytes(const Buffers *pair)
{
    return pair->slot_bytes * least(pair->uses, 2);
}

static View buffers_view(const Buffers *pair, const Band *band, Rect rect)
{
    return view_padded(pair->memory + pair->uses % 2 * pair->slot_bytes, band->info.type, band->info.channels, rect);
}

static int64_t foreign_bytes(const Band *band, int rank, Rect rect)
{
    Rect whole = array_rect(&band->info), owned = band_owned(band, rank);
    int64_t pixels = rect_pixels(rect);
    for (int i = 0; i < wrap_count(rect, whole); i++)
        pixels -= rect_pixels(rect_intersect(wrap_real(wrap_piece(rect, whole, i), whole), owned));
    return pixels * array_pixel_bytes(&band->info);
}

/* The device memory that a rank's tiles take. */
typedef struct Needs {
    Buffers buffers[OUTPUT + 1];
    int64_t scratch_bytes;
} Needs;

/* Adds the tiles [first, end) to the needs. Returns the bytes that come from other ranks for them. */
static double measure_tiles(const Sweep *sweep, int rank, int64_t first, int64_t end, Needs *needs)
{
    double received = 0;
    Tile before = first > 0 ? tile_at(sweep, rank, first - 1) : (Tile){0};
    for (int64_t index = first; index < end; index++) {
        Tile tile = tile_at(sweep, rank, index);
        for (int i = 0; i < sweep->input_count; i++) {
            const Band *band = sweep->inputs[i];
            if (input_repeats(&before, &tile, i))
                continue;
            if (input_is_buffered(sweep, rank, &tile, i))
                buffers_count(&needs->buffers[i], band, tile.inputs[i]);
            if (band->split.ranks > 1 && !is_in_ghosts(band, rank, tile.inputs[i]))
                received += (double)foreign_bytes(band, rank, tile.inputs[i]);
        }
        if (output_is_buffered(sweep, &tile) && !tile.unfinished)
            buffers_count(&needs->buffers[OUTPUT], sweep->output, tile.output);
        if (sweep->scratch_bytes && !rect_is_empty(tile.output))
            needs->scratch_bytes = greatest(needs->scratch_bytes, sweep->scratch_bytes(sweep->op, &tile));
        before = tile;
    }
    return received;
}

/* With `samples`, it looks only at the first tiles and at stretches spread over the rest, up to the last. */
static SweepCost measure(const Sweep *sweep, int rank, bool samples, Needs *needs)
{
    *needs = (Needs){0};
    int64_t head = samples ? SAMPLED_HEAD : sweep->tile_count, rest = sweep->tile_count - head;
    double received = measure_tiles(sweep, rank, 0, head, needs);
    for (int i = 1; i <= SAMPLED_STRETCHES && samples; i++) {
        int64_t end = head + rest * i / SAMPLED_STRETCHES;
        received += measure_tiles(sweep, rank, end - SAMPLED_STRETCH, end, needs) * (double)rest /
                    (SAMPLED_STRETCHES * SAMPLED_STRETCH);
    }
    if (sweep->one_output_buffer)
        needs->buffers[OUTPUT].uses = least(needs->buffers[OUTPUT].uses, 1);
    SweepCost cost = {.buffer_bytes = needs->scratch_bytes, .received_bytes = (int64_t)fmin(received, 0x1p62)};
    for (int i = 0; i <= OUTPUT; i++)
        cost.buffer_bytes += buffers_bytes(&needs->buffers[i]);
    return cost;
}

SweepCost sweep_cost(const Sweep *sweep, int ranks)
{
    SweepCost most = {0};
    Needs needs;
    /* The first bands are the largest, and the outermost have one neighbour fewer. */
    bool skips_ranks = ranks > 2 * SAMPLED_END_RANKS && sweep->tile_count > MOST_MEASURED_TILES / ranks;
    for (int rank = 0; rank < ranks; rank++) {
        if (skips_ranks && rank == SAMPLED_END_RANKS)
            rank = ranks - SAMPLED_END_RANKS;
        SweepCost cost = measure(sweep, rank, sweep->tile_count > MOST_MEASURED_TILES, &needs);
        most.buffer_bytes = greatest(most.buffer_bytes, cost.buffer_bytes);
        most.received_bytes = greatest(most.received_bytes, cost.received_bytes);
    }
    return most;
}

/* Sets the view that the tile gets of an input. Returns it if it has to be filled, and otherwise NULL. */
static const View *place_input(Sweep *sweep, int rank, const Tile *tile, int i)
{
    const Band *band = sweep->inputs[i];
    View *view = &sweep->next_inputs[i];
    if (fetches_into_output(sweep)) {
        *view = view_part(&sweep->output->view, tile->output);
        view->rect = tile->inputs[i];
        return view;
    }
    if (input_is_buffered(sweep, rank, tile, i)) {
        *view = buffers_view(&sweep->buffers[i], band, tile->inputs[i]);
        sweep->buffers[i].uses++;
        return view;
    }
    *view = rect_is_empty(tile->inputs[i]) ? view_padded(NULL, band->info.type, band->info.channels, tile->inputs[i])
                                           : view_part(&band->view, tile->inputs[i]);
    return NULL;
}

/* What comes from other ranks is there once the gather is finished. */
static void fetch(Sweep *sweep, Context *context, int64_t index)
{
    int me = context->team->rank, ranks = context->team->size;
    for (int rank = 0; rank < ranks; rank++) {
        Tile tile = tile_at(sweep, rank, index);
        for (int i = 0; i < sweep->input_count; i++) {
            bool has =
                input_repeats(&context->tiles[rank], &tile, i) || is_in_ghosts(sweep->inputs[i], rank, tile.inputs[i]);
            context->wants[i * ranks + rank] = has ? (Rect){0} : tile.inputs[i];
        }
        context->tiles[rank] = tile;
    }
    const Tile *tile = &context->tiles[me];
    for (int i = 0; i < sweep->input_count; i++) {
        const View *to = input_repeats(&sweep->next, tile, i) ? NULL : place_input(sweep, me, tile, i);
        gather_add(sweep->inputs[i], context, &context->wants[(ptrdiff_t)i * ranks], to);
    }
    sweep->next = *tile;
}

/* Returns the view that is to be stored, which is empty if there is none. */
static View compute(Sweep *sweep, Context *context, const Tile *tile, const View *inputs)
{
    if (rect_is_empty(tile->output) || fetches_into_output(sweep) || !error_ok(context->error))
        return (View){0};
    if (!sweep->compute) {
        View copied = inputs[0];
        copied.rect = tile->output;
        return copied;
    }
    bool buffered = output_is_buffered(sweep, tile);
    Buffers *pair = &sweep->buffers[OUTPUT];
    View output = {.rect = tile->output};
    if (sweep->output)
        output =
            buffered ? buffers_view(pair, sweep->output, tile->output) : view_part(&sweep->output->view, tile->output);
    context_start_timer(context);
    sweep->compute(sweep->op, tile, inputs, &output);
    context_stop_timer(context);
    if (!buffered || tile->unfinished)
        return (View){0};
    pair->uses += !sweep->one_output_buffer;
    return output;
}

static void store(const Sweep *sweep, Context *context, const View *view)
{
    if (!rect_is_empty(view->rect))
        band_write(sweep->output, context, view);
}

/* A join between small kernels takes about as long as they do. */
static void order_queues(const Sweep *sweep, const Context *context)
{
    if (sweep->in_place)
        DEVICE_CALL(context->device, follow_transfers);
    else
        DEVICE_CALL(context->device, join);
}

void sweep_begin(Sweep *sweep, Context *context, Block *block)
{
    Needs needs;
    int64_t needed = measure(sweep, context->team->rank, false, &needs).buffer_bytes;
    if (needed > block->bytes) {
        context->device->backend->finish(context->device);
        pool_give(&context->pool, block);
        *block = pool_take(&context->pool, needed);
    }
    char *next = block->data;
    sweep->in_place = sweep->compute && context->team->size == 1;
    for (int i = 0; i <= OUTPUT; i++) {
        Buffers *pair = &sweep->buffers[i];
        *pair = needs.buffers[i];
        pair->memory = next;
        sweep->in_place &= pair->uses == 0;
        if (next)
            next += buffers_bytes(pair);
        pair->uses = 0;
    }
    sweep->scratch = next;
    sweep->cursor = 0;
    sweep->finished = (View){0};
    order_queues(sweep, context);
    if (sweep->tile_count > 0)
        fetch(sweep, context, 0);
    gather_finish(context);
}

/*
 * Computes the next tile, stores the one before it and fetches the one after it. A device computes while the host goes
 * on, so its work is queued first. The CPU computes while the others travel, so they are started first.
 */
static View overlap(Sweep *sweep, Context *context, bool more)
{
    Tile tile = sweep->next;
    View inputs[MAX_INPUTS], computed = {0};
    memcpy(inputs, sweep->next_inputs, sweep->input_count * sizeof *inputs);
    bool immediate = context->device->backend->immediate;
    if (!immediate)
        computed = compute(sweep, context, &tile, inputs);
    store(sweep, context, &sweep->finished);
    if (more)
        fetch(sweep, context, tile.index + 1);
    if (immediate) {
        exchange_start(&context->exchange);
        computed = compute(sweep, context, &tile, inputs);
    }
    gather_finish(context);
    return computed;
}

/*
 * The queues move in lock step: after a join, the compute queue has one tile's buffers to itself, and the transfer
 * queue has the others.
 */
bool sweep_advance(Sweep *sweep, Context *context)
{
    if (sweep->cursor == sweep->tile_count)
        return false;
    order_queues(sweep, context);
    bool more = ++sweep->cursor < sweep->tile_count;
    View computed = sweep->finished = overlap(sweep, context, more);
    if (!more || (sweep->one_output_buffer && !rect_is_empty(computed.rect))) {
        order_queues(sweep, context);
        store(sweep, context, &computed);
        sweep->finished = (View){0};
    }
    return more;
}

double sweep_share_done(const Sweep *sweep)
{
    return (double)sweep->cursor / (double)greatest(sweep->tile_count, 1);
}

Label sweep_rehearse(const Sweep *sweep, Device *device)
{
    static _Alignas(16) char nowhere;
    Label launches = {""};
    if (!sweep->compute || sweep->tile_count == 0)
        return launches;
    Tile tile = tile_at(sweep, 0, 0);
    View inputs[MAX_INPUTS], output = {.rect = tile.output};
    for (int i = 0; i < sweep->input_count; i++)
        inputs[i] = view_padded(&nowhere, sweep->inputs[i]->info.type, sweep->inputs[i]->info.channels, tile.inputs[i]);
    if (sweep->output)
        output = view_padded(&nowhere, sweep->output->info.type, sweep->output->info.channels, tile.output);
    device->rehearsal = &launches;
    if (!rect_is_empty(tile.output))
        sweep->compute(sweep->op, &tile, inputs, &output);
    device->rehearsal = NULL;
    return launches;
}
