#include "engine/move.h"

#include "engine/sample.h"

typedef struct Move {
    Rect origin;
    Strips strips;
    Grid chunks; /* if the tiles are whole chunks of the input, and not strips */
} Move;

static void move_reach(const Task *task, Tile *tile)
{
    const Move *move = task->state;
    tile->inputs[0] = tile->output;
    tile->inputs[0].frame += move->origin.frame;
    tile->inputs[0].row += move->origin.row;
    tile->inputs[0].column += move->origin.column;
}

/* The rank's band of the result, grown backwards to where the input's chunks start. */
static Rect from_chunk_starts(const Task *task, int rank)
{
    const Move *move = task->state;
    Grid chunk = task->inputs[0]->source->chunk;
    Rect band = band_owned(task->result, rank);
    Grid back = {move->origin.frame % chunk.frames, (move->origin.row + band.row) % chunk.rows,
                 move->origin.column % chunk.columns};
    return (Rect){.frame = -back.frames,
                  .row = band.row - back.rows,
                  .column = -back.columns,
                  .frames = band.frames + back.frames,
                  .rows = band.rows + back.rows,
                  .columns = band.columns + back.columns};
}

static Rect chunk_tile(const Task *task, int rank, int64_t index)
{
    const Move *move = task->state;
    Rect rect = from_chunk_starts(task, rank);
    return index < grid_count(move->chunks, rect) ? grid_piece(move->chunks, rect, index) : (Rect){0};
}

static void move_locate(const void *op, int rank, Tile *tile)
{
    const Task *task = op;
    const Move *move = task->state;
    tile->output = move->chunks.rows ? chunk_tile(task, rank, tile->index)
                                     : strips_at(&move->strips, move->strips.ranks == 1 ? 0 : rank, tile->index);
    tile->output = rect_intersect(tile->output, band_owned(task->result, rank));
    move_reach(task, tile);
}

static void move_fit(Task *task, int64_t limit)
{
    Move *move = task->state;
    const ArrayInfo *info = &task->result->info;
    /* A file that can only be read in order is dealt out in strips of the whole array, not of each band. */
    int ranks = band_is_sequential(task->inputs[0]) ? 1 : task->ranks;
    move->strips = strips_fit(array_rect(info), ranks, task_tile_pixels(task, limit, array_pixel_bytes(info)));
    int64_t count = strips_count(&move->strips);
    const Source *source = task->inputs[0]->store == STORE_INPUT ? task->inputs[0]->source : NULL;
    if (source && source->chunk_bytes > 0) {
        int64_t cached = source->cache_bytes / source->chunk_bytes;
        int64_t fitting =
            limit / array_pixel_bytes(info) / source->chunk.frames / source->chunk.rows / source->chunk.columns;
        move->chunks = grid_grow(source->chunk, from_chunk_starts(task, 0), least(cached, fitting));
        count = 0;
        for (int rank = 0; rank < task->ranks; rank++)
            count = greatest(count, grid_count(move->chunks, from_chunk_starts(task, rank)));
        /* One chunk may be more than the device can take. The cache then holds what strips need, if it can. */
        if (fitting == 0 && task->result->store != STORE_DEVICE) {
            move->chunks = (Grid){0};
            count = strips_count(&move->strips);
        }
    }
    task_reserve(task, task_sweep(task, count, move_locate, NULL), 1);
}

bool task_move(Task *task, Rect origin, Arena *arena)
{
    static const Sampler SAMPLER = {move_reach, sample_copy};
    static const Action MOVE = {.fit = move_fit, .sampler = &SAMPLER};
    Move *move = task_assign(task, &MOVE, sizeof *move, arena);
    task->follows_chunks = true;
    task->doing = "copying";
    if (move)
        move->origin = origin;
    return move != NULL;
}

static void convert_reach(const Task *task, Tile *tile)
{
    (void)task;
    tile->inputs[0] = tile->output;
}

static void convert_locate(const void *op, int rank, Tile *tile)
{
    const Task *task = op;
    tile->inputs[0] = tile->output = strips_at(task->state, rank, tile->index);
}

static void convert_compute(void *op, const Tile *tile, const View *inputs, const View *output)
{
    (void)tile;
    const Task *task = op;
    DEVICE_CALL(task->context->device, convert, output, &inputs[0], (uint64_t *)task->scratch.data);
}

static void fit_strips(Task *task, int64_t limit, void (*locate)(const void *, int, Tile *),
                       void (*compute)(void *, const Tile *, const View *, const View *))
{
    Strips *strips = task->state;
    *strips = task_strips(task, limit);
    task->scratch_bytes = CLIP_COUNTER_BYTES;
    task_reserve(task, task_sweep(task, strips_count(strips), locate, compute), 1);
}

static void convert_fit(Task *task, int64_t limit)
{
    fit_strips(task, limit, convert_locate, convert_compute);
}

bool task_convert(Task *task, Arena *arena)
{
    static const Sampler SAMPLER = {convert_reach, sample_copy};
    static const Action CONVERT = {
        .fit = convert_fit, .begin = task_begin_counting, .end = task_end_counting, .sampler = &SAMPLER};
    return task_assign(task, &CONVERT, sizeof(Strips), arena) != NULL;
}

static void unstack_reach(const Task *task, Tile *tile)
{
    Rect out = tile->output, row = {out.row, 0, out.column, out.rows, 1, out.columns};
    tile->inputs[0] = task->inputs[0]->info.rows == 1 ? row : rect_transposed(row);
}

static void unstack_locate(const void *op, int rank, Tile *tile)
{
    tile->output = strips_at(((const Task *)op)->state, rank, tile->index);
    unstack_reach(op, tile);
}

static void unstack_compute(void *op, const Tile *tile, const View *inputs, const View *output)
{
    /* Short rows are not padded, so a column of single elements is also a row. */
    View rows = inputs[0];
    rows.rect = output->rect;
    rows.pitch = rows.frame_stride;
    convert_compute(op, tile, &rows, output);
}

static void unstack_fit(Task *task, int64_t limit)
{
    fit_strips(task, limit, unstack_locate, unstack_compute);
}

bool task_unstack(Task *task, Arena *arena)
{
    static const Sampler SAMPLER = {unstack_reach, sample_copy};
    static const Action UNSTACK = {.fit = unstack_fit, .begin = task_begin_counting, .sampler = &SAMPLER};
    return task_assign(task, &UNSTACK, sizeof(Strips), arena) != NULL;
}
