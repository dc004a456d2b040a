#include "plan/snapshots.h"

#include "engine/chunk_store.h"
#include "engine/move.h"
#include "plan/tasks.h"

/* The snapshots come first, so that a loop's list of them is one of these. */
typedef struct Series {
    Snapshots snapshots;
    const Outputs *outputs;
    Output *output;
    const Loop *loop;
    int level;

    /* Of taking the spool to the dataset. */
    int64_t limit;
    Band spool;
    ChunkStore store;
} Series;

bool snapshots_add(Plan *plan, Band *band, Output *output)
{
    const Section *section = plan_current_step(plan)->section;
    Loop *loop = plan->open_loop;
    int64_t every = section_integer(section, "every", 1, MAX_ELEMENTS), count = loop->times / every;
    if (output->file->format != FORMAT_HDF5)
        return section_refuse(section, "output", "%s cannot hold the stack that every in [%s] makes; write HDF5",
                              output->label, section->name);
    ArrayInfo all = band->info;
    all.frames = (int64_t)fmin((double)count * (double)all.frames, 2.0 * MAX_ELEMENTS);
    if (array_is_too_large(&all))
        return section_refuse(section, "every",
                              "every in [%s] makes %lld snapshots, and an array holds at most 2^48 elements",
                              section->name, (long long)count);
    if (count == 0 && error_ok(plan->arena->error))
        log_warning(plan->log, "%s: %s will be empty, since every in [%s] is more than times",
                    section_origin(section, "every"), output->label, section->name);
    Series *series = arena_allocate(plan->arena, sizeof *series);
    Band *target = plan_add_array(plan, &band->info, STORE_OUTPUT);
    if (!series || !target)
        return false;
    *series = (Series){{plan->snapshots_count++, every, target, &output->region, .next = loop->snapshots},
                       &plan->outputs,
                       output,
                       loop,
                       output->dataset.level};
    loop->snapshots = &series->snapshots;
    Task task = {.stage.op = &COPY_TILES, .loads_or_saves = true, .varies = true, .snapshots = loop->snapshots};
    return plan_add_tile_task(plan, task, band, target) != NULL;
}

/* Gives the dataset the shape of the spool of so many rounds. Returns the host memory that storing it takes. */
static int64_t shape_dataset(const Task *task, DatasetPlan *dataset, int64_t rounds)
{
    Series *series = task->state;
    series->spool.info = dataset->info = snapshots_info(&series->snapshots, rounds);
    series->spool.split = series->snapshots.target->split;
    dataset->level = array_bytes(&dataset->info) > 0 ? series->level : 0;
    if (dataset->level == 0)
        return 0;
    dataset->chunk = hdf5_choose_chunk(&dataset->info);
    series->store = (ChunkStore){&series->spool, dataset};
    return chunk_store_fit(&series->store, task->context->most_threads, series->limit);
}

static void fit(Task *task, int64_t limit)
{
    Series *series = task->state;
    DatasetPlan longest = series->output->dataset;
    series->limit = limit;
    task->host_bytes = shape_dataset(task, &longest, series->loop->times);
}

static void begin(Task *task)
{
    Series *series = task->state;
    Context *context = task->context;
    int64_t rounds = task->outcome->iterations;
    series->store = (ChunkStore){0};
    series->spool = snapshots_band(&series->snapshots, rounds, context);
    shape_dataset(task, &series->output->dataset, rounds);
    outputs_lay_out_again(series->outputs, series->output, context->team, context->one_node);
    if (series->store.band)
        chunk_store_begin(&series->store, context);
}

static bool advance(Task *task)
{
    Series *series = task->state;
    if (series->store.band)
        return chunk_store_advance(&series->store, task->context);
    Band dataset = series->spool;
    dataset.store = STORE_OUTPUT;
    dataset.region = series->output->region;
    band_copy(&dataset, &series->spool, task->context);
    return false;
}

static void end(Task *task)
{
    Series *series = task->state;
    chunk_store_end(&series->store, task->context);
    /* A checkpoint reads the spool. */
    if (task->context->pause_seconds == 0)
        snapshots_close(&series->snapshots);
}

static double share_done(const Task *task)
{
    const ChunkStore *store = &((const Series *)task->state)->store;
    return (double)store->next_share / (double)greatest(store->share_count, 1);
}

bool snapshots_add_saves(Plan *plan, Loop *loop)
{
    static const Action SAVE = {.fit = fit, .begin = begin, .advance = advance, .end = end, .share_done = share_done};
    Task *own = plan->tasks[plan_current_step(plan)->own_task];
    for (Snapshots *snapshots = loop->snapshots; snapshots; snapshots = snapshots->next) {
        Series *series = (Series *)snapshots;
        DatasetPlan *dataset = &series->output->dataset;
        Layout each = snapshots->target->info.layout;
        Band all = {
            .info = snapshots_info(snapshots, loop->times), .split = snapshots->target->split, .store = STORE_SCRATCH};
        snapshots->spooled = loop->until || series->level > 0;
        series->output->step_index = loop->step;
        dataset->info = snapshots_info(snapshots, snapshots->spooled ? 0 : loop->times);
        dataset->dropped_axes = each == LAYOUT_SCALAR ? 2 : each == LAYOUT_VECTOR;
        dataset->level = 0;
        if (!snapshots->spooled)
            continue;
        own->spool_bytes += band_bytes(&all);
        Task save = {
            .action = &SAVE, .state = series, .doing = "writing", .work = {(double)array_bytes(&all.info), "B"}};
        if (!plan_add_task(plan, &save))
            return false;
    }
    return true;
}
