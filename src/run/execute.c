/* The step loop. Ranks agree on failures after every piece of work, so they always stop at the same place. */
#include "run/execute.h"

#include "ops/sample.h"
#include "run/progress.h"

#include <inttypes.h>
#include <stdlib.h>

static bool agree(Context *context)
{
    return team_agree(context->team, context->error);
}

/* Calls `visit` on each array that the task touches. */
static void for_each_band(const Task *task, int index, void (*visit)(Band *, Context *, int))
{
    if (task->result)
        visit(task->result, task->context, index);
    if (task->spare)
        visit(task->spare, task->context, index);
    for (int i = 0; i < task->input_count; i++)
        visit(task->inputs[i], task->context, index);
}

static void open_band(Band *band, Context *context, int index)
{
    (void)index;
    band_open(band, context);
}

static void close_band_if_done(Band *band, Context *context, int index)
{
    if (((const PlannedArray *)band)->last == index)
        band_close(band, context);
}

static void perform(Task *task, Progress *progress)
{
    progress_begin(progress);
    const Action *action = task->action;
    if (action->begin)
        action->begin(task);
    else
        task_start_sweep(task);
    for (bool more = true; agree(task->context) && more; progress_update(progress, task))
        more = action->advance ? action->advance(task) : sweep_advance(&task->sweep, task->context);
    progress_end(progress);
    if (action->end)
        action->end(task);
    if (!task->context->verify || !agree(task->context))
        return;
    DEVICE_CALL(task->context->device, finish);
    if (action->verify)
        action->verify(task);
    if (action->sampler)
        sample_verify(task, action->sampler);
}

static bool run_task(Task *task, int index, Progress *progress)
{
    Context *context = task->context;
    if (task->needless)
        return true;
    for_each_band(task, index, open_band);
    task->buffers = pool_take(&context->pool, task->cost.buffer_bytes);
    task->scratch = pool_take(&context->pool, task->scratch_bytes);
    if (agree(context))
        perform(task, progress);
    context->device->backend->finish(context->device);
    pool_give(&context->pool, &task->scratch);
    pool_give(&context->pool, &task->buffers);
    for_each_band(task, index, close_band_if_done);
    return agree(context);
}

static bool run_step(Plan *plan, PlannedStep *step, Context *context, Progress *progress)
{
    double start = clock_now();
    Outcome *outcome = &step->outcome;
    memset(context->seconds, 0, sizeof context->seconds);
    for (int i = step->first_task; i < step->end_task; i++)
        if (!run_task(plan->tasks[i], i, progress)) {
            error_prefix(context->error, arena_format(plan->arena, "[%s]", step->section->name));
            return false;
        }
    double queued = 0;
    DEVICE_CALL(context->device, timer_take, &queued);
    context->seconds[PHASE_COMPUTE] += queued;
    context_charge(context, PHASE_TOTAL, start);
    outcome->verified = context->verify && step->result;
    memcpy(outcome->seconds, context->seconds, sizeof outcome->seconds);
    team_slowest(context->team, outcome->seconds, PHASE_COUNT);
    if (outcome->clipped > 0)
        log_warning(context->log, "[%s]: %" PRId64 " values were clipped: out of the integer type's range, or NaN",
                    step->section->name, outcome->clipped);
    return agree(context);
}

bool execute_plan(Plan *plan, Context *context, int *done)
{
    context->pool = pool_create(context->device);
    context->wants = arena_allocate(plan->arena, context->team->size * sizeof *context->wants);
    ring_open(&context->ring, context->device, plan->slot_bytes);
    if (agree(context)) {
        Progress progress = progress_create(context->log);
        while (*done < plan->step_count && run_step(plan, &plan->steps[*done], context, &progress))
            ++*done;
        if (*done == plan->step_count)
            outputs_publish(&plan->outputs, context->team);
    }

    for (int i = 0; i < plan->array_count; i++)
        band_close(&plan->arrays[i]->band, context);
    pool_drain(&context->pool);
    ring_close(&context->ring);
    return error_ok(context->error);
}
