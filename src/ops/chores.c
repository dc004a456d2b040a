#include "ops/chores.h"

#include "band/png_store.h"
#include "ops/sample.h"

static void *assign(Task *task, const Action *action, size_t state_bytes, Arena *arena)
{
    task->action = action;
    task->streams = true;
    task->state = arena_allocate(arena, state_bytes);
    return task->state;
}

typedef struct Move {
    Rect origin;
    Strips strips;
} Move;

static void move_reach(const Task *task, Tile *tile)
{
    const Move *move = task->state;
    tile->inputs[0] = tile->output;
    tile->inputs[0].frame += move->origin.frame;
    tile->inputs[0].row += move->origin.row;
    tile->inputs[0].column += move->origin.column;
}

static void move_locate(const void *op, int rank, Tile *tile)
{
    const Task *task = op;
    const Move *move = task->state;
    tile->output = strips_at(&move->strips, move->strips.ranks == 1 ? 0 : rank, tile->index);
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
    task_reserve(task, task_sweep(task, strips_count(&move->strips), move_locate, NULL), 1);
}

bool chore_move(Task *task, Rect origin, Arena *arena)
{
    static const Sampler SAMPLER = {move_reach, sample_copy};
    static const Action MOVE = {.fit = move_fit, .sampler = &SAMPLER};
    Move *move = assign(task, &MOVE, sizeof *move, arena);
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

bool chore_convert(Task *task, Arena *arena)
{
    static const Sampler SAMPLER = {convert_reach, sample_copy};
    static const Action CONVERT = {
        .fit = convert_fit, .begin = task_begin_counting, .end = task_end_counting, .sampler = &SAMPLER};
    return assign(task, &CONVERT, sizeof(Strips), arena) != NULL;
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

bool chore_unstack(Task *task, Arena *arena)
{
    static const Sampler SAMPLER = {unstack_reach, sample_copy};
    static const Action UNSTACK = {.fit = unstack_fit, .begin = task_begin_counting, .sampler = &SAMPLER};
    return assign(task, &UNSTACK, sizeof(Strips), arena) != NULL;
}

static void save_png_fit(Task *task, int64_t limit)
{
    PngStore *store = task->state;
    store->band = task->inputs[0];
    task->host_bytes = png_store_fit(store, task->context->most_threads, limit);
}

static void save_png_begin(Task *task)
{
    png_store_begin(task->state, task->context);
}

static bool save_png_advance(Task *task)
{
    return png_store_advance(task->state, task->context);
}

static void save_png_end(Task *task)
{
    png_store_end(task->state);
}

bool chore_save_png(Task *task, const Region *file, int level, const char *job, Arena *arena)
{
    static const Action SAVE = {
        .fit = save_png_fit, .begin = save_png_begin, .advance = save_png_advance, .end = save_png_end};
    PngStore *store = assign(task, &SAVE, sizeof *store, arena);
    if (store)
        *store = (PngStore){.file = file, .level = level, .job = job};
    return store != NULL;
}
