#include "plan/lineage.h"

enum { MOST_RECORDED_OUTPUTS = 16 };

/* Every file of a step with thousands of outputs would otherwise name all the others. */
static void shorten_outputs(Section *section, const OutputFile *file, Arena *arena)
{
    const Entry *outputs = section_entry(section, "output");
    if (!outputs || outputs->item_count <= MOST_RECORDED_OUTPUTS)
        return;
    size_t length = 0;
    for (const Output *output = file->outputs; output; output = output->next)
        length += output->entry == outputs ? strlen(output->label) + strlen(", ") : 0;
    char *text = arena_allocate(arena, length + 1), *end = text;
    Entry *entries = arena_allocate(arena, section->entry_count * sizeof *entries), *kept = entries;
    if (!text || !entries)
        return;
    for (const Output *output = file->outputs; output; output = output->next)
        if (output->entry == outputs)
            end = stpcpy(stpcpy(end, end > text ? ", " : ""), output->label);
    for (const Entry *entry = section->entries; entry < section->entries + section->entry_count; entry++)
        if (entry != outputs)
            *kept++ = *entry;
        else if (*text)
            *kept++ = (Entry){.key = entry->key, .value = text};
    section->entries = entries;
    section->entry_count = (int)(kept - entries);
}

const char *lineage_describe(const void *plan, const OutputFile *file, Arena *arena)
{
    const PlannedStep *steps = ((const Plan *)plan)->steps;
    int end = 0, count = 0;
    for (const Output *output = file->outputs; output; output = output->next)
        end = (int)greatest(end, output->step_index + 1);
    bool *leads = arena_allocate(arena, end);
    if (!leads)
        return "";
    for (const Output *output = file->outputs; output; output = output->next)
        leads[output->step_index] = true;
    for (int i = end - 1; i >= 0; i--) {
        count += leads[i];
        for (int j = 0; leads[i] && j < steps[i].read_count; j++)
            leads[steps[i].reads[j]] = true;
    }
    Job job = {.steps = arena_allocate(arena, count * sizeof *job.steps)};
    for (int i = 0; job.steps && i < end; i++)
        if (leads[i] && !steps[i].hidden) {
            if (steps[i].loop && steps[i].loop->first_step == i)
                job.steps[job.step_count++].section = *steps[steps[i].loop->step].section;
            job.steps[job.step_count].section = *steps[i].section;
            shorten_outputs(&job.steps[job.step_count++].section, file, arena);
        }
    return job_describe(&job, arena);
}
