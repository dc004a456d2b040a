#include "run/stages.h"

#include <stdlib.h>
#include <unistd.h>

/* Ranks that saw different files under one name would plan different messages, and hang or worse. */
static bool check_same_inputs(const Plan *plan, const Team *team)
{
    for (int i = 0; i < plan->source_count; i++) {
        const Source *source = plan->sources[i];
        const ArrayInfo *info = &source->info;
        int64_t mine[] = {info->type,    info->layout,   info->frames,        info->rows,
                          info->columns, info->channels, source->seen.st_size};
        int64_t first[COUNT_OF(mine)];
        memcpy(first, mine, sizeof first);
        team_broadcast(team, 0, first, sizeof first);
        if (memcmp(first, mine, sizeof first) != 0)
            error_set(plan->arena->error, STATUS_REFUSED,
                      "rank %d and rank 0 see different files as %s; all ranks need one file system", team->rank,
                      source->name.path);
    }
    return team_agree(team, plan->arena->error);
}

bool stage_agree(const Run *run)
{
    const Context *context = run->context;
    error_as_refusal(context->error);
    return team_agree(context->team, context->error) && check_same_inputs(&run->plan, context->team);
}

bool stage_begin(Run *run, const char *path, const Settings *settings, bool dry)
{
    Context *context = run->context;
    if (path && !checkpoint_open(&run->checkpoint, path, settings, &run->plan, context))
        return false;
    return dry || (outputs_begin(&run->plan.outputs, context->team, context->one_node) &&
                   (!path || checkpoint_begin(&run->checkpoint, &run->plan, run->dealer != NULL, context)));
}

static bool check_scratch(const Context *context)
{
    int fd = file_open_scratch(context->scratch_folder, 0, &(bool){false}, context->error);
    if (fd >= 0)
        close(fd);
    return fd >= 0;
}

bool stage_equip(const Run *run, const Machine *machine, const Settings *settings)
{
    Context *context = run->context;
    const char *temporary = getenv("TMPDIR");
    context->scratch_folder = settings->scratch ? settings->scratch : temporary && *temporary ? temporary : "/var/tmp";
    context->most_threads = context->team->size > 1 ? machine->most_threads : context->device->threads;
    context->tensor = machine->tensor;
    context->verify = settings->verify;
    for (int i = 0; i < run->plan.task_count && error_ok(context->error); i++)
        if (run->plan.tasks[i]->uses_blas) {
            context->device->backend->load_blas(context->device);
            error_prefix(context->error, section_origin(run->plan.tasks[i]->section, "method"));
        }
    return error_ok(context->error) && (!settings->scratch || check_scratch(context));
}

bool stage_place(Run *run, Budget budget)
{
    return plan_place(&run->plan, run->context, budget) &&
           (run->plan.peak[STORE_SCRATCH] == 0 || check_scratch(run->context));
}

void stage_end(Run *run)
{
    const Plan *plan = &run->plan;
    outputs_end(&run->plan.outputs);
    for (const PlannedStep *step = plan->steps; step < plan->steps + run->steps_done; step++)
        if (step->outcome.unconverged)
            error_set(run->context->error, STATUS_UNCONVERGED,
                      "[%s] did not meet its tolerance in %lld iterations: %s; the outputs are written",
                      step->section->name, (long long)step->outcome.iterations,
                      isfinite(step->outcome.last_change)
                          ? arena_format(plan->arena, "the last change was %g", step->outcome.last_change)
                          : "it holds NaN or Inf");
}
