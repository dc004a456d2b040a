#include "plan/destination.h"

#include "plan/tasks.h"

enum { MOST_FRAME_FILES = 100000 };

/* Those of an array that has been put together from several, such as a loop's snapshots, are its rows alone. */
static StoredArray one_frame(StoredArray all, int64_t frame, Arena *arena)
{
    Axes axes = stored_axes(&all);
    for (int i = all.dropped_axes ? 0 : axes_frame_count(&axes) - 1; i >= 0; i--) {
        int64_t length = axes.list[i].length;
        axes_take(&axes, i, frame % length, arena);
        frame /= length;
    }
    all.dropped_axes = 0;
    array_set_axes(&all.info, &axes, arena);
    return all;
}

static bool fit_output(const Plan *plan, Output *output, StoredArray array)
{
    const Section *section = plan_current_step(plan)->section;
    const Writer *writer = output->file->format->writer;
    array.name = output->array.name;
    output->array = array;
    output->step_index = plan->step_count;
    const char *objection = writer->fit ? writer->fit(&output->array, plan->arena) : NULL;
    return !objection ||
           section_refuse(section, "output", "%s cannot hold [%s], %s", output->label, section->name, objection);
}

static void tell_of_placement(const Plan *plan, const Output *output)
{
    const char *format = output->file->format->writer->keeps_placement;
    Axes axes = array_axes(&output->array.info);
    if (format && axes.placement && strcmp(axes.placement->format, format) == 0 &&
        axes_placed(&axes) < least(2, axes.placement->count))
        log_note(plan->input_log, "%s: the grid has changed, so the input's %s coordinates are left out", output->label,
                 format);
}

Destination *destination_create(Plan *plan, int item, StoredArray model)
{
    const Section *section = plan_current_step(plan)->section;
    const Entry *entry = section_entry(section, "output");
    bool by_frames = entry->names_frame && strstr(entry->items[item], FRAME_VARIABLE);
    int64_t count = by_frames ? model.info.frames : 1;
    if (count > MOST_FRAME_FILES)
        section_refuse(section, "output", "%s would be %lld files, and the limit is %d; write one stack",
                       entry->items[item], (long long)count, MOST_FRAME_FILES);
    Destination *destination = error_ok(plan->arena->error) ? arena_allocate(plan->arena, sizeof *destination) : NULL;
    Output **list = destination ? arena_allocate(plan->arena, count * sizeof(Output *)) : NULL;
    if (!list)
        return NULL;
    *destination = (Destination){&plan->outputs, list, count, by_frames};
    for (int64_t i = 0; i < count; i++) {
        list[i] = by_frames ? outputs_add_frame(&plan->outputs, entry, item, section->name, i, count, list[0])
                            : outputs_add(&plan->outputs, entry, item, section->name);
        if (!list[i] || !fit_output(plan, list[i], by_frames ? one_frame(model, i, plan->arena) : model))
            return NULL;
    }
    if (count > 0)
        tell_of_placement(plan, list[0]);
    return destination;
}

/* Points the stores at one output. Returns the host memory that it takes. */
static int64_t aim(Destination *destination, const Band *band, int64_t index, int threads)
{
    const Output *output = destination->list[index];
    destination->part = destination->by_frames ? band_frame(band, index) : *band;
    destination->groups = (GroupStore){&destination->part, &output->array, &output->region};
    destination->chunks = (ChunkStore){&destination->part, &output->array};
    if (output->array.encoder)
        return group_store_fit(&destination->groups, threads, destination->limit);
    return output->array.chunked ? chunk_store_fit(&destination->chunks, threads, destination->limit) : 0;
}

int64_t destination_fit(Destination *destination, const Band *band, int threads, int64_t limit)
{
    destination->limit = limit;
    return destination->count > 0 ? aim(destination, band, 0, threads) : 0;
}

void destination_begin(Destination *destination, const Band *band)
{
    destination->band = band;
    destination->next = 0;
    destination->end = destination->by_frames ? band->info.frames : 1;
}

static bool begin_output(Destination *destination, Context *context)
{
    Output *output = destination->list[destination->next];
    if (!output->file->has_begun &&
        !outputs_begin_file(destination->outputs, output->file, context->team, context->one_node))
        return false;
    aim(destination, destination->band, destination->next, context->most_threads);
    destination->under_way = true;
    if (output->array.encoder)
        group_store_begin(&destination->groups, context);
    else if (output->array.chunked)
        chunk_store_begin(&destination->chunks, context);
    return team_agree(context->team, context->error);
}

static bool advance_output(Destination *destination, Context *context)
{
    const Output *output = destination->list[destination->next];
    if (output->array.encoder)
        return group_store_advance(&destination->groups, context);
    if (output->array.chunked)
        return chunk_store_advance(&destination->chunks, context);
    const Band *from = &destination->part;
    band_copy(&(Band){.info = from->info, .split = from->split, .store = STORE_OUTPUT, .region = output->region}, from,
              context);
    return false;
}

void destination_end(Destination *destination, Context *context)
{
    group_store_end(&destination->groups);
    chunk_store_end(&destination->chunks, context);
    destination->under_way = false;
}

bool destination_advance(Destination *destination, Context *context)
{
    if (destination->next == destination->end || (!destination->under_way && !begin_output(destination, context)))
        return false;
    if (advance_output(destination, context))
        return true;
    destination_end(destination, context);
    if (destination->by_frames)
        outputs_close_file(destination->list[destination->next]->file, context->team, context->error);
    return ++destination->next < destination->end;
}

double destination_share_done(const Destination *destination)
{
    /* Only one of the two has any. */
    int64_t next = destination->groups.next_share + destination->chunks.next_share;
    int64_t count = destination->groups.share_count + destination->chunks.share_count;
    double part = destination->under_way ? (double)next / (double)greatest(count, 1) : 0;
    return ((double)destination->next + part) / (double)greatest(destination->end, 1);
}
