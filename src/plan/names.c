#include "plan/names.h"

#include "job/ini.h"
#include "plan/inputs.h"
#include "plan/tasks.h"

#include <unistd.h>

PlannedStep *step_named(const Plan *plan, const char *name)
{
    for (int i = plan->step_count - 1; i >= 0; i--)
        if (plan->steps[i].name && text_same(plan->steps[i].name, name))
            return &plan->steps[i];
    return NULL;
}

static void add_read(const Plan *plan, int read)
{
    PlannedStep *reader = plan_current_step(plan);
    reader->reads = arena_grow(plan->arena, reader->reads, reader->read_count, sizeof *reader->reads);
    reader->read_count = reader->reads ? reader->read_count + 1 : 0;
    if (reader->reads)
        reader->reads[reader->read_count - 1] = read;
}

void step_note_read(Plan *plan, PlannedStep *read)
{
    read->used = true;
    read->last_reader = plan->step_count;
    add_read(plan, (int)(read - plan->steps));
    if (read->loop && read->loop != plan->open_loop)
        add_read(plan, read->loop->step);
}

static const Section *find_section(const Plan *plan, const char *name)
{
    for (int i = 0; i < plan->job.step_count; i++)
        if (text_same(plan->job.steps[i].section.name, name))
            return &plan->job.steps[i].section;
    return NULL;
}

bool step_refuse_name(const Plan *plan, const Section *section, const char *key, const char *name, const char *what)
{
    const Section *later = find_section(plan, name);
    if (later && later->is_loop)
        return section_refuse(section, key, "[%s] reads [%s], which is a loop and has no result", section->name,
                              later->name);
    if (later)
        return section_refuse(
            section, key, "[%s] reads [%s], which has not run by then; steps run in order%s", section->name,
            later->name,
            later->loop && later->loop == section->loop
                ? ", and carry takes a value into the next round under the name of a step before the loop"
                : "");
    Guess guess = {.word = name};
    for (int i = 0; i < plan->step_count; i++)
        guess_consider(&guess, plan->steps[i].section->name);
    return section_refuse(section, key, "'%.80s' in [%s] is %s%s", name, section->name, what, guess_hint(&guess).text);
}

static Source *add_source(Plan *plan, const Source *model)
{
    Source *source = plan_add_item(plan, (void *)&plan->sources, &plan->source_count, sizeof *source);
    if (source) {
        *source = *model;
        source->arena = plan->arena;
        source->options.coordinates = plan->keeps_coordinates;
    }
    return source;
}

static Band *add_input(Plan *plan, Source *source)
{
    Band *band = source ? plan_add_array(plan, &source->info, STORE_INPUT) : NULL;
    if (band) {
        band->source = source;
        plan_current_step(plan)->corrected |= source->corrected;
    }
    return band;
}

/* Or one that is not there, where no file has the name either. */
static bool names_step(const Plan *plan, const char *name)
{
    return ini_is_name(name) && (find_section(plan, name) || access(name, F_OK) != 0);
}

static Band *find_step(Plan *plan, const Section *section, const char *key, const char *name)
{
    PlannedStep *step = step_named(plan, name);
    if (!step) {
        step_refuse_name(plan, section, key, name, "neither an earlier step nor a file");
        return NULL;
    }
    step_note_read(plan, step);
    if (step->input)
        return add_input(plan, add_source(plan, step->input));
    if (!step->result)
        section_refuse(section, key, "[%s] reads [%s], which has no result", section->name, step->name);
    return step->result;
}

bool names_has_step(const StepBuilder *builder, const char *name)
{
    return step_named(builder->planner, name) != NULL;
}

Band *names_find_array(StepBuilder *builder, const char *key, const char *name, ReadOptions options)
{
    Plan *plan = builder->planner;
    if (names_step(plan, name))
        return find_step(plan, builder->section, key, name);
    Source *source = add_source(plan, &(Source){.name = array_name_parse(name, plan->arena), .options = options});
    bool good =
        source && error_ok(plan->arena->error) && inputs_admit(plan, source, section_entry(builder->section, key));
    return good ? add_input(plan, source) : NULL;
}

Band *names_find_joined(StepBuilder *builder, const char *key, int *item, Axis along)
{
    Plan *plan = builder->planner;
    const Entry *entry = section_entry(builder->section, key);
    int first = (*item)++;
    if (names_step(plan, entry->items[first]))
        return find_step(plan, builder->section, key, entry->items[first]);
    while (*item < entry->item_count && !names_step(plan, entry->items[*item]))
        ++*item;
    /* Sources are told apart by their labels. */
    const char *label = arena_format(plan->arena, "the files of [%s]%s", builder->section->name,
                                     first > 0 ? arena_format(plan->arena, " from input %d on", first + 1) : "");
    Source *source = add_source(plan, &(Source){.label = label});
    return source && inputs_admit_joined(plan, source, entry, first, *item, along) ? add_input(plan, source) : NULL;
}
