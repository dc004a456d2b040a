#include "plan/snapshots.h"

#include "engine/move.h"
#include "plan/tasks.h"

/* The snapshots come first, so that a loop's list of them is one of these. */
typedef struct Series {
    Snapshots snapshots;
    Destination *destination;
    const Loop *loop;
    Band spool;
} Series;

static int64_t read_every(const Plan *plan)
{
    return section_integer(plan_current_step(plan)->section, "every", 1, MAX_ELEMENTS);
}

bool snapshots_shape(const Plan *plan, StoredArray *model)
{
    const Section *section = plan_current_step(plan)->section;
    int64_t count = plan->open_loop->times / read_every(plan);
    ArrayInfo all = model->info;
    all.frames = (int64_t)fmin((double)count * (double)all.frames, 2.0 * MAX_ELEMENTS);
    if (array_is_too_large(&all))
        return section_refuse(section, "every",
                              "every in [%s] makes %lld snapshots, and an array holds at most 2^48 elements",
                              section->name, (long long)count);
    if (count == 0 && error_ok(plan->arena->error))
        log_warning(plan->log, "%s: %s will be empty, since every in [%s] is more than times",
                    section_origin(section, "every"), section_text(section, "output"), section->name);
    model->dropped_axes = all.layout == LAYOUT_SCALAR ? 2 : all.layout == LAYOUT_VECTOR;
    model->info = snapshots_pile(&model->info, count);
    return error_ok(plan->arena->error);
}

bool snapshots_add(Plan *plan, Band *band, Destination *destination)
{
    Loop *loop = plan->open_loop;
    band = plan_add_conversion(plan, band, destination_type(destination, band->info.type));
    Series *series = band ? arena_allocate(plan->arena, sizeof *series) : NULL;
    Band *target = series ? plan_add_array(plan, &band->info, STORE_OUTPUT) : NULL;
    if (!target)
        return false;
    *series = (Series){{plan->snapshots_count++, read_every(plan), target, .next = loop->snapshots}, destination, loop};
    loop->snapshots = &series->snapshots;
    Task task = {.stage.op = &COPY_TILES, .loads_or_saves = true, .varies = true, .snapshots = loop->snapshots};
    return plan_add_tile_task(plan, task, band, target) != NULL;
}

/* Gives the one output the shape of so many rounds. Returns false if they made no snapshot, and it must have one. */
static bool shape_output(const Series *series, int64_t rounds, Arena *arena)
{
    Output *output = series->destination->list[0];
    const Writer *writer = output->file->format->writer;
    output->array.info = snapshots_info(&series->snapshots, rounds);
    return !writer->fit || !writer->fit(&output->array, arena);
}

static void fit(Task *task, int64_t limit)
{
    Series *series = task->state;
    Destination *destination = series->destination;
    Band longest = {.info = snapshots_info(&series->snapshots, series->loop->times),
                    .split = series->snapshots.target->split,
                    .store = STORE_SCRATCH};
    if (destination->by_frames) {
        task->host_bytes = destination_fit(destination, &longest, task->context->most_threads, limit);
        return;
    }
    StoredArray first = destination->list[0]->array;
    shape_output(series, series->loop->times, destination->outputs->arena);
    task->host_bytes = destination_fit(destination, &longest, task->context->most_threads, limit);
    destination->list[0]->array = first;
}

static void begin(Task *task)
{
    Series *series = task->state;
    Destination *destination = series->destination;
    Context *context = task->context;
    series->spool = snapshots_band(&series->snapshots, task->outcome->iterations, context);
    destination_begin(destination, &series->spool);
    if (destination->by_frames)
        return;
    Output *output = destination->list[0];
    if (shape_output(series, task->outcome->iterations, destination->outputs->arena)) {
        outputs_lay_out_again(destination->outputs, output, context->team, context->one_node);
        return;
    }
    log_warning(context->log, "%s is not written, since the loop ended before its first snapshot", output->label);
    output->file->has_begun = false;
    destination->end = 0;
}

static bool advance(Task *task)
{
    return destination_advance(((Series *)task->state)->destination, task->context);
}

static void end(Task *task)
{
    Series *series = task->state;
    destination_end(series->destination, task->context);
    /* A checkpoint reads the spool. */
    if (task->context->pause_seconds == 0)
        snapshots_close(&series->snapshots);
}

static double share_done(const Task *task)
{
    return destination_share_done(((const Series *)task->state)->destination);
}

bool snapshots_add_saves(Plan *plan, Loop *loop)
{
    static const Action SAVE = {.fit = fit, .begin = begin, .advance = advance, .end = end, .share_done = share_done};
    Task *own = plan->tasks[plan_current_step(plan)->own_task];
    for (Snapshots *snapshots = loop->snapshots; snapshots; snapshots = snapshots->next) {
        Series *series = (Series *)snapshots;
        const Destination *destination = series->destination;
        Band all = {
            .info = snapshots_info(snapshots, loop->times), .split = snapshots->target->split, .store = STORE_SCRATCH};
        for (int64_t i = 0; i < destination->count; i++)
            destination->list[i]->step_index = loop->step;
        snapshots->spooled = loop->until || destination->by_frames || !stored_is_plain(&destination->list[0]->array);
        if (!snapshots->spooled) {
            snapshots->output = &destination->list[0]->region;
            continue;
        }
        /* Until it is laid out again, it takes the room of one snapshot at the most. */
        if (!destination->by_frames)
            shape_output(series, least(snapshots->every, loop->times), plan->arena);
        own->spool_bytes += band_bytes(&all);
        Task save = {
            .action = &SAVE, .state = series, .doing = "writing", .work = {(double)array_bytes(&all.info), "B"}};
        if (!plan_add_task(plan, &save))
            return false;
    }
    return true;
}
