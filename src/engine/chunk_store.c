#include "engine/chunk_store.h"

#include "engine/gather.h"
#include "formats/chunk_codec.h"

#include <stdlib.h>

static int64_t grid_pixels(Grid grid)
{
    return grid.frames * grid.rows * grid.columns;
}

static int64_t chunk_bytes(const ChunkStore *store)
{
    return grid_pixels(store->dataset->chunk) * array_pixel_bytes(&store->band->info);
}

static int64_t chunks_each(const ChunkStore *store)
{
    return grid_pixels(store->share) / grid_pixels(store->dataset->chunk);
}

/* The memory holds each chunk's length, then the deflated chunks, the values, and the shuffled chunks. */
static char *deflated_at(const ChunkStore *store, int64_t chunk)
{
    return store->memory + chunks_each(store) * (int64_t)sizeof(int64_t) +
           chunk * chunk_deflate_capacity(chunk_bytes(store));
}

static int64_t memory_bytes(const ChunkStore *store)
{
    return chunks_each(store) *
           ((int64_t)sizeof(int64_t) + chunk_deflate_capacity(chunk_bytes(store)) + 2 * chunk_bytes(store));
}

int64_t chunk_store_fit(ChunkStore *store, int threads, int64_t limit)
{
    Grid chunk = store->dataset->chunk;
    Rect whole = array_rect(&store->band->info);
    int64_t needed = divide_up(grid_count(chunk, whole), store->band->split.ranks);
    int64_t count = clamp(limit / (4 * chunk_bytes(store)), 1, least(2 * (int64_t)threads, needed));
    store->share = grid_grow(chunk, whole, count);
    store->share_count = grid_count(store->share, whole);
    return memory_bytes(store) + least(threads, chunks_each(store)) * CODEC_THREAD_BYTES;
}

void chunk_store_begin(ChunkStore *store, Context *context)
{
    store->next_share = 0;
    store->memory = host_allocate(memory_bytes(store), context->error);
    if (context->team->rank == 0)
        chunk_writer_open(&store->writer, store->dataset, context->error);
}

/* A chunk that overhangs the array is filled up with zeros. */
static int64_t deflate_chunk(const ChunkStore *store, const View *values, Rect part, char *shuffled, char *out)
{
    Grid chunk = store->dataset->chunk;
    int64_t bytes = chunk_bytes(store), size = type_size(values->type);
    View from = view_part(values, part);
    if (rect_pixels(part) < grid_pixels(chunk)) {
        Rect full = {.frame = part.frame,
                     .row = part.row,
                     .column = part.column,
                     .frames = chunk.frames,
                     .rows = chunk.rows,
                     .columns = chunk.columns};
        View padded = view_dense(memset(out, 0, bytes), values->type, values->channels, full),
             to = view_part(&padded, part);
        view_copy(&to, &from, 1);
        from = padded;
    }
    chunk_shuffle(shuffled, from.data, bytes / size, size);
    return chunk_deflate(out, shuffled, bytes, store->dataset->level);
}

static void deflate_share(const ChunkStore *store, Context *context, const View *values)
{
    int64_t *lengths = (int64_t *)store->memory,
            count = error_ok(context->error) ? grid_count(store->dataset->chunk, values->rect) : 0;
    char *shuffled = values->data + chunks_each(store) * chunk_bytes(store);
#pragma omp parallel for num_threads(context->device->threads) if (count > 1) schedule(dynamic)
    for (int64_t i = 0; i < count; i++)
        lengths[i] = deflate_chunk(store, values, grid_piece(store->dataset->chunk, values->rect, i),
                                   shuffled + i * chunk_bytes(store), deflated_at(store, i));
    for (int64_t i = 0; i < count; i++)
        if (lengths[i] < 0)
            error_set(context->error, STATUS_FAILED, "out of host memory while compressing %s", store->dataset->label);
}

/* Takes the chunks of rank `from` to rank 0, which stores them. */
static void store_share(const ChunkStore *store, Context *context, int from)
{
    const Team *team = context->team;
    Rect share = context->wants[from];
    int64_t *lengths = (int64_t *)store->memory, count = grid_count(store->dataset->chunk, share);
    if (team->rank != 0 && team->rank != from)
        return;
    team_pass(team, from, 0, lengths, (int)(count * (int64_t)sizeof *lengths));
    for (int64_t i = 0; i < count; i++) {
        team_pass(team, from, 0, deflated_at(store, i), (int)lengths[i]);
        if (team->rank != from)
            context->spent.received_bytes += (double)lengths[i];
        if (team->rank == 0)
            chunk_writer_put(&store->writer, grid_piece(store->dataset->chunk, share, i), deflated_at(store, i),
                             lengths[i], context->error);
    }
}

bool chunk_store_advance(ChunkStore *store, Context *context)
{
    const Team *team = context->team;
    const ArrayInfo *info = &store->band->info;
    for (int rank = 0; rank < team->size; rank++, store->next_share++)
        context->wants[rank] = store->next_share < store->share_count
                                   ? grid_piece(store->share, array_rect(info), store->next_share)
                                   : (Rect){0};
    View values =
        view_dense(deflated_at(store, chunks_each(store)), info->type, info->channels, context->wants[team->rank]);
    band_gather(store->band, context, context->wants, &values);

    double start = clock_now();
    deflate_share(store, context, &values);
    if (team_agree(team, context->error))
        for (int rank = 0; rank < team->size; rank++)
            store_share(store, context, rank);
    context_charge(context, PHASE_WRITE, start);
    return store->next_share < store->share_count;
}

void chunk_store_end(ChunkStore *store, Context *context)
{
    chunk_writer_close(&store->writer, context->error);
    free(store->memory);
    store->memory = NULL;
}
