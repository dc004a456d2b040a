#include "engine/save.h"

#include "engine/chunk_store.h"
#include "engine/png_store.h"

/* Returns the zeroed state. */
static void *assign(Task *task, const Action *action, size_t state_bytes, Arena *arena)
{
    task->action = action;
    task->streams = true;
    task->state = arena_allocate(arena, state_bytes);
    return task->state;
}

static void save_chunks_fit(Task *task, int64_t limit)
{
    ChunkStore *store = task->state;
    store->band = task->inputs[0];
    task->host_bytes = chunk_store_fit(store, task->context->most_threads, limit);
    task->cost.received_bytes = array_bytes(&store->band->info) / task->ranks / task->ranks * (task->ranks - 1);
}

static void save_chunks_begin(Task *task)
{
    chunk_store_begin(task->state, task->context);
}

static bool save_chunks_advance(Task *task)
{
    return chunk_store_advance(task->state, task->context);
}

static void save_chunks_end(Task *task)
{
    chunk_store_end(task->state, task->context);
}

static double save_chunks_done(const Task *task)
{
    const ChunkStore *store = task->state;
    return (double)store->next_share / (double)store->share_count;
}

bool task_save_chunks(Task *task, const DatasetPlan *dataset, Arena *arena)
{
    static const Action SAVE = {.fit = save_chunks_fit,
                                .begin = save_chunks_begin,
                                .advance = save_chunks_advance,
                                .end = save_chunks_end,
                                .share_done = save_chunks_done};
    ChunkStore *store = assign(task, &SAVE, sizeof *store, arena);
    task->doing = "compressing";
    if (store)
        store->dataset = dataset;
    return store != NULL;
}

static double save_png_done(const Task *task)
{
    const PngStore *store = task->state;
    return (double)store->next_row / (double)store->band->info.rows;
}

static void save_png_fit(Task *task, int64_t limit)
{
    PngStore *store = task->state;
    store->band = task->inputs[0];
    task->host_bytes = png_store_fit(store, task->context->most_threads, limit);
    task->cost.received_bytes = array_bytes(&store->band->info) / task->ranks / task->ranks * (task->ranks - 1);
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

bool task_save_png(Task *task, const Region *file, int level, Arena *arena)
{
    static const Action SAVE = {.fit = save_png_fit,
                                .begin = save_png_begin,
                                .advance = save_png_advance,
                                .end = save_png_end,
                                .share_done = save_png_done};
    task->doing = "compressing";
    PngStore *store = assign(task, &SAVE, sizeof *store, arena);
    if (store)
        *store = (PngStore){.file = file, .level = level};
    return store != NULL;
}
