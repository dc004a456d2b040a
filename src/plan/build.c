/* From a job to its steps and loops. */
#include "plan/plan.h"

#include "plan/lineage.h"
#include "plan/loops.h"
#include "plan/steps.h"

/* With the hidden ones, and an empty one at the end. */
static size_t most_steps(const Job *job)
{
    size_t count = 1;
    for (const Step *step = job->steps; step < job->steps + job->step_count; step++)
        count += 1 + (step->section.is_loop ? MAX_CARRIES : step->section.loop != NULL);
    return count;
}

static bool keeps_coordinates(const Job *job, Arena *arena)
{
    for (const Step *step = job->steps; step < job->steps + job->step_count; step++) {
        const Entry *entry = section_entry(&step->section, "output");
        for (int i = 0; entry && i < entry->item_count; i++) {
            const Format *format = format_of_output(array_name_parse(entry->items[i], arena).path);
            if (format && format->writer && format->writer->keeps_coordinates)
                return true;
        }
    }
    return false;
}

static bool add_steps(Plan *plan, const Job *job)
{
    const Section *header = NULL;
    for (const Step *step = job->steps; step < job->steps + job->step_count; step++) {
        const Section *section = &step->section;
        header = section->is_loop ? section : header;
        if (!(section->is_loop ? loop_begin(plan, section) : step_add(plan, section, OPS[step->op])))
            return false;
        if (job_ends_loop(job, step) && !loop_end(plan, header))
            return false;
    }
    return true;
}

bool plan_build(Plan *plan, const Job *job)
{
    Arena *arena = plan->arena;
    if (job->step_count == 0)
        return error_set(arena->error, STATUS_REFUSED, "%s: the job has no steps; each is a [name] with an op",
                         job->settings.origin);
    plan->outputs =
        (Outputs){.record.job = job_describe(job, arena), .describe = lineage_describe, .plan = plan, .arena = arena};
    plan->job = *job;
    plan->keeps_coordinates = keeps_coordinates(job, arena);
    plan->steps = arena_allocate(arena, most_steps(job) * sizeof *plan->steps);
    if (!plan->steps || !add_steps(plan, job) || !outputs_check(&plan->outputs, plan->sources, plan->source_count))
        return false;
    for (const PlannedStep *step = plan->steps; step->section; step++) {
        if (!step->used && !step->hidden)
            log_warning(plan->log, "%s: [%s] is neither used nor written; give it an output", step->section->origin,
                        step->section->name);
        loop_note_readers(step);
    }
    return true;
}
