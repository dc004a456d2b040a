#include "plan/saves.h"

#include "plan/destination.h"
#include "plan/snapshots.h"
#include "plan/tasks.h"

static void fit(Task *task, int64_t limit)
{
    const Band *band = task->inputs[0];
    task->host_bytes = destination_fit(task->state, band, task->context->most_threads, limit);
    task->cost.received_bytes = array_bytes(&band->info) / task->ranks / task->ranks * (task->ranks - 1);
}

static void begin(Task *task)
{
    destination_begin(task->state, task->inputs[0]);
}

static bool advance(Task *task)
{
    return destination_advance(task->state, task->context);
}

static void end(Task *task)
{
    destination_end(task->state, task->context);
}

static double share_done(const Task *task)
{
    return destination_share_done(task->state);
}

static void add_save(Plan *plan, Band *band, Destination *destination)
{
    static const Action SAVE = {.fit = fit, .begin = begin, .advance = advance, .end = end, .share_done = share_done};
    static const Action SAVE_FRAMES = {
        .fit = fit, .begin = begin, .advance = advance, .end = end, .share_done = share_done, .needs_row_bands = true};
    Task task = {.action = destination->by_frames ? &SAVE_FRAMES : &SAVE,
                 .state = destination,
                 .inputs = {plan_add_conversion(plan, band, destination_type(destination, band->info.type))},
                 .input_count = 1,
                 .streams = true,
                 .doing = destination->by_frames ? "writing" : "compressing"};
    plan_add_task(plan, &task);
}

/* The result may then be made in its file. */
static void add_plain(Plan *plan, Band *band, Output *output)
{
    Band *file = plan_add_move(plan, band, plan_add_array(plan, &band->info, STORE_OUTPUT));
    if (!file)
        return;
    file->file = &output->region;
    plan_offer_file(plan, band, file);
    plan_current_step(plan)->file = file;
}

static void warn_unused(const Plan *plan, const Section *section, const char *key, const char *formats)
{
    if (section_entry(section, key) && error_ok(plan->arena->error))
        log_warning(plan->log, "%s: %s in [%s] has no effect; it applies to %s", section_origin(section, key), key,
                    section->name, formats);
}

bool saves_add(Plan *plan, PlannedStep *step)
{
    const Section *section = step->section;
    const Entry *entry = section_entry(section, "output");
    StoredArray model = {.info = step->info,
                         .level = (int)section_integer(section, "compress", 0, 9),
                         .quality = (int)section_integer(section, "quality", 1, 100)};
    model.level = section_entry(section, "compress") ? model.level : LEVEL_UNSET;
    if (entry && plan->open_loop && !snapshots_shape(plan, &model))
        return false;
    bool compresses = !entry, has_quality = false;
    for (int i = 0; entry && i < entry->item_count; i++) {
        Destination *destination = destination_create(plan, i, model);
        if (!destination)
            return false;
        const Writer *writer = destination->count > 0 ? destination->list[0]->file->format->writer : NULL;
        compresses |= !writer || writer->compresses;
        has_quality |= !writer || writer->has_quality;
        if (plan->open_loop)
            snapshots_add(plan, step->result, destination);
        else if (!destination->by_frames && stored_is_plain(&destination->list[0]->array))
            add_plain(plan, step->result, destination->list[0]);
        else
            add_save(plan, step->result, destination);
        step->used = true;
        step->written = !plan->open_loop;
    }
    if (!compresses)
        warn_unused(plan, section, "compress", "HDF5, netCDF, TIFF and PNG");
    if (!has_quality)
        warn_unused(plan, section, "quality", "JPEG");
    return error_ok(plan->arena->error);
}
