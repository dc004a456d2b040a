#include "formats/blocks.h"

#include <omp.h>
#include <stdlib.h>

enum { MOST_CACHED = 1 << 12, COPIED_AT_ONCE = 256 };

void blocks_describe(Source *source, Grid block, int64_t worker_bytes)
{
    const ArrayInfo *info = &source->info;
    source->chunk =
        (Grid){clamp(block.frames, 1, greatest(info->frames, 1)), clamp(block.rows, 1, greatest(info->rows, 1)),
               clamp(block.columns, 1, greatest(info->columns, 1))};
    source->chunk_bytes = source->chunk.frames * source->chunk.rows * source->chunk.columns * array_pixel_bytes(info);
    source->worker_bytes = greatest(worker_bytes, 1);
    source->block_run = 1;
}

bool blocks_open(Source *source, const BlockDecoder *decoder, Error *error)
{
    Blocks *blocks = source->state = host_allocate(sizeof *blocks, error);
    if (blocks)
        blocks->decoder = decoder;
    return blocks != NULL;
}

static bool make_workers(Blocks *blocks, int count, Error *error)
{
    if (!blocks->workers && (blocks->workers = host_allocate(count * (int64_t)sizeof *blocks->workers, error)))
        blocks->worker_count = count;
    return blocks->workers != NULL;
}

void **blocks_lone_worker(Source *source, Error *error)
{
    Blocks *blocks = source->state;
    return make_workers(blocks, 1, error) ? blocks->workers : NULL;
}

void blocks_close(Source *source)
{
    Blocks *blocks = source->state;
    for (int i = 0; i < blocks->worker_count; i++)
        if (blocks->workers[i])
            blocks->decoder->release(blocks->workers[i]);
    free((void *)blocks->workers);
    free(blocks->memory);
    free(blocks->held);
    free(blocks);
}

static bool make_cache(Blocks *blocks, const Source *source, Error *error)
{
    blocks->capacity = (int)clamp(source->cache_bytes / source->chunk_bytes, 1, MOST_CACHED);
    blocks->held = host_allocate(blocks->capacity * (int64_t)sizeof *blocks->held, error);
    blocks->memory = host_allocate(blocks->capacity * source->chunk_bytes, error);
    if (!blocks->memory)
        return false;
    memset(blocks->held, -1, blocks->capacity * sizeof *blocks->held);
    return true;
}

/* The blocks that a rectangle touches, as a rectangle in their own grid. */
static Rect blocks_under(const Source *source, Rect rect)
{
    Grid block = source->chunk;
    Rect under = rect_with_frames(rect, rect.frame / block.frames, divide_up(rect.frame + rect.frames, block.frames));
    under = rect_with_rows(under, rect.row / block.rows, divide_up(rect.row + rect.rows, block.rows));
    return rect_with_columns(under, rect.column / block.columns, divide_up(rect.column + rect.columns, block.columns));
}

static Rect block_at(Rect under, int64_t index)
{
    return grid_piece((Grid){1, 1, 1}, under, index);
}

static int64_t index_in(Rect under, Rect block)
{
    return ((block.frame - under.frame) * under.rows + block.row - under.row) * under.columns + block.column -
           under.column;
}

static int64_t number_of(const Source *source, Rect block)
{
    return index_in(blocks_under(source, array_rect(&source->info)), block);
}

static Rect rect_of(const Source *source, int64_t number)
{
    return grid_piece(source->chunk, array_rect(&source->info), number);
}

/* One of the blocks that `rect` touches, whole. */
static Rect rect_under(const Source *source, Rect rect, int64_t index)
{
    return rect_of(source, number_of(source, block_at(blocks_under(source, rect), index)));
}

static View view_of_place(const Blocks *blocks, const Source *source, int place)
{
    Rect rect = rect_of(source, blocks->held[place]);
    return view_dense(blocks->memory + place * source->chunk_bytes, source->info.type, source->info.channels, rect);
}

/* Blocks are mostly wanted in the order in which they came, so the search starts at the last one found. */
static int find(Blocks *blocks, int64_t number)
{
    for (int i = 0; i < blocks->capacity; i++) {
        int place = (blocks->found + i) % blocks->capacity;
        if (blocks->held[place] == number)
            return blocks->found = place;
    }
    return -1;
}

static int run_length(const Blocks *blocks, const Source *source, int count)
{
    return (int)clamp(count / blocks->worker_count, 1, source->block_run);
}

/* Where a batch of blocks goes: to their places in `to` if there is one, and otherwise into the cache. */
typedef struct Batch {
    int count;
    const View *to;
    int start; /* the first place in the cache */
} Batch;

/* Of several failures, that of the first block is told. */
static bool decode_batch(Blocks *blocks, const Source *source, Batch batch, Error *error)
{
    int failed = batch.count;
#pragma omp parallel for num_threads(blocks->worker_count) if (batch.count > 1)                                        \
    schedule(dynamic, run_length(blocks, source, batch.count))
    for (int i = 0; i < batch.count; i++) {
        View block = batch.to ? view_part(batch.to, rect_under(source, batch.to->rect, i))
                              : view_of_place(blocks, source, (batch.start + i) % blocks->capacity);
        Error own = {0};
        if (blocks->decoder->decode(source, &blocks->workers[omp_get_thread_num()], &block, &own))
            continue;
#pragma omp critical(failed_block)
        if (i < failed) {
            failed = i;
            *error = own;
        }
    }
    return failed == batch.count;
}

/* Then none serves as a halo, and memory that has been touched is quicker to use again than new. */
static bool all_are_of_earlier_frames(const Blocks *blocks, const Source *source, Rect wanted)
{
    int64_t first = number_of(source, (Rect){.frame = wanted.frame});
    for (int place = 0; place < blocks->capacity; place++)
        if (blocks->held[place] >= first)
            return false;
    return true;
}

/* Decodes the next of the `wanted` blocks, from `first` on, in place of the oldest ones. */
static bool refill_cache(Blocks *blocks, const Source *source, Rect wanted, Rect first, Error *error)
{
    int64_t index = index_in(wanted, first);
    int count = (int)least(rect_pixels(wanted) - index, (blocks->capacity + 1) / 2);
    int start = all_are_of_earlier_frames(blocks, source, wanted) ? 0 : blocks->oldest;
    for (int i = 0; i < count; i++)
        blocks->held[(start + i) % blocks->capacity] = number_of(source, block_at(wanted, index + i));
    blocks->found = start;
    blocks->oldest = (start + count) % blocks->capacity;
    return decode_batch(blocks, source, (Batch){count, .start = start}, error);
}

static void copy_block(const Blocks *blocks, const Source *source, int place, const View *to, int threads)
{
    View block = view_of_place(blocks, source, place);
    Rect shared = rect_intersect(block.rect, to->rect);
    View from = view_part(&block, shared), part = view_part(to, shared);
    view_copy(&part, &from, threads);
}

/* Threads within a parallel region, even an idle one, would be started anew each time. */
static void copy_out(const Blocks *blocks, const Source *source, const int *places, int count, const View *to,
                     int threads)
{
    if (2 * count < threads) {
        for (int i = 0; i < count; i++)
            copy_block(blocks, source, places[i], to, threads);
        return;
    }
#pragma omp parallel for num_threads(threads) if (view_dense_bytes(to) > 256 * KIB)
    for (int i = 0; i < count; i++)
        copy_block(blocks, source, places[i], to, 1);
}

static bool read_cached(Blocks *blocks, const Source *source, const View *to, int threads, Error *error)
{
    if (!blocks->memory && !make_cache(blocks, source, error))
        return false;
    Rect needed = blocks_under(source, to->rect);
    Rect wanted = rect_contains(source->expected, to->rect) ? blocks_under(source, source->expected) : needed;
    for (int64_t index = 0; index < rect_pixels(needed);) {
        int places[COPIED_AT_ONCE], count = 0;
        while (count < least(COPIED_AT_ONCE, rect_pixels(needed) - index) &&
               (places[count] = find(blocks, number_of(source, block_at(needed, index + count)))) >= 0)
            count++;
        if (count == 0 && !refill_cache(blocks, source, wanted, block_at(needed, index), error))
            return false;
        copy_out(blocks, source, places, count, to, threads);
        index += count;
    }
    return true;
}

bool blocks_fit_in_place(const Source *source, const View *to)
{
    if (source->worker_bytes == 0 || array_bytes(&source->info) <= source->cache_bytes || rect_is_empty(to->rect) ||
        !rect_equal(source->expected, to->rect) || !view_is_dense(to))
        return false;
    int64_t count = rect_pixels(blocks_under(source, to->rect));
    Rect first = rect_under(source, to->rect, 0), last = rect_under(source, to->rect, count - 1);
    if (count > INT32_MAX || !rect_contains(to->rect, first) || !rect_contains(to->rect, last))
        return false;
    View part = view_part(to, first);
    return view_is_dense(&part);
}

bool blocks_read(Source *source, const View *to, int threads, Error *error)
{
    Blocks *blocks = source->state;
    if (rect_is_empty(to->rect) || !make_workers(blocks, (int)clamp(source->workers, 1, threads), error))
        return error_ok(error);
    Rect needed = blocks_under(source, to->rect);
    if (blocks_fit_in_place(source, to))
        return decode_batch(blocks, source, (Batch){(int)rect_pixels(needed), to}, error);
    if (!source->reads_once)
        return read_cached(blocks, source, to, threads, error);
    for (int64_t i = 0; i < rect_pixels(needed) && error_ok(error); i++) {
        Rect block = rect_under(source, to->rect, i);
        View part = view_part(to, rect_intersect(block, to->rect));
        if (rect_equal(part.rect, block) && view_is_dense(&part))
            blocks->decoder->decode(source, blocks->workers, &part, error);
        else
            read_cached(blocks, source, &part, 1, error);
    }
    return error_ok(error);
}
