#include "run/lifecycle.h"

#include <stdlib.h>
#include <unistd.h>

#define LAST_SCRATCH "/var/tmp"

bool run_agree(const Run *run)
{
    const Context *context = run->context;
    error_as_refusal(context->error);
    return !run->plan.failure_is_agreed && team_agree(context->team, context->error);
}

bool run_begin(Run *run, const char *path, const Settings *settings, bool dry)
{
    Context *context = run->context;
    if (path && !checkpoint_open(&run->checkpoint, path, settings, run->scheduler != NULL, &run->plan, context))
        return false;
    return dry || (outputs_begin(&run->plan.outputs, context->team, context->one_node) &&
                   (!path || checkpoint_begin(&run->checkpoint, &run->plan, run->scheduler != NULL, context)));
}

static bool check_scratch(const Context *context)
{
    int fd = file_open_scratch(context->scratch_folder, 0, &(bool){false}, context->error);
    if (fd >= 0)
        close(fd);
    return fd >= 0;
}

bool run_equip(const Run *run, const Machine *machine, const Settings *settings)
{
    Context *context = run->context;
    const char *temporary = getenv("TMPDIR");
    const char *by_default = temporary && *temporary ? temporary : LAST_SCRATCH;
    context->scratch_folder = settings->scratch ? settings->scratch : by_default;
    context->scratch_is_named = settings->scratch != NULL;
    context->most_threads = context->team->size > 1 ? machine->most_threads : context->device->threads;
    context->multiprocessors = machine->fewest_multiprocessors;
    context->capabilities = machine->capabilities;
    context->verify = settings->verify;
    context->compiling = context->device->backend->compiler ? settings->compiling : COMPILE_NEVER;
    if (settings->compiling == COMPILE_ALL && context->compiling == COMPILE_NEVER)
        log_warning(run->plan.log, "compile = yes has no effect; it applies to a GPU");
    for (int i = 0; i < run->plan.task_count && error_ok(context->error); i++) {
        const Task *task = run->plan.tasks[i];
        if (task->uses_blas || task->uses_fft) {
            (task->uses_blas ? context->device->backend->load_blas
                             : context->device->backend->load_fft)(context->device);
            error_prefix(context->error, section_origin(task->section, "method"));
        }
    }
    return error_ok(context->error) && (!settings->scratch || check_scratch(context));
}

/* Files on a tmpfs are memory, and a job that spills to one is killed for what it meant to save. */
static bool find_room_for_scratch(const Plan *plan, Context *context, Budget budget)
{
    int64_t needed = 0;
    for (Task *const *task = plan->tasks; task < plan->tasks + plan->task_count; task++)
        if (!(*task)->needless && (*task)->peak[STORE_SCRATCH] > 0)
            needed = greatest(needed, (*task)->peak[STORE_HOST] + (*task)->peak[STORE_SCRATCH]);
    if (needed <= budget.memory || !folder_is_in_memory(context->scratch_folder))
        return true;
    if (!context->scratch_is_named && !folder_is_in_memory(LAST_SCRATCH) && access(LAST_SCRATCH, W_OK) == 0) {
        log_note(context->log, "using %s for scratch, since %s is kept in memory", LAST_SCRATCH,
                 context->scratch_folder);
        context->scratch_folder = LAST_SCRATCH;
        return true;
    }
    error_set(context->error, STATUS_REFUSED,
              "the scratch folder %s is kept in memory, so a rank would need %s where it has %s; set scratch to a "
              "folder on a disk",
              context->scratch_folder, text_bytes(needed).text, text_bytes(budget.memory).text);
    error_blame(context->error, CAUSE_BUDGET);
    return false;
}

bool run_place(Run *run, Budget budget)
{
    const Plan *plan = &run->plan;
    return plan_place(&run->plan, run->context, budget) &&
           (plan->peak[STORE_SCRATCH] == 0 ||
            (find_room_for_scratch(plan, run->context, budget) && check_scratch(run->context)));
}

void run_end(Run *run)
{
    const Plan *plan = &run->plan;
    outputs_end(&run->plan.outputs);
    for (const PlannedStep *step = plan->steps; step < plan->steps + plan->step_count; step++)
        if (step->finished && step->outcome.unconverged && step->outcome.has_until)
            error_set(run->context->error, STATUS_UNCONVERGED,
                      "until in [%s] did not hold within %lld rounds; the outputs are written", step->section->name,
                      (long long)step->outcome.iterations);
        else if (step->finished && step->outcome.unconverged)
            error_set(run->context->error, STATUS_UNCONVERGED,
                      "[%s] did not meet its tolerance in %lld iterations: %s; the outputs are written",
                      step->section->name, (long long)step->outcome.iterations,
                      isfinite(step->outcome.last_change)
                          ? arena_format(plan->arena, "the last change was %g", step->outcome.last_change)
                          : "it holds NaN or Inf");
}
