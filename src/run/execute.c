/* The step loop. Ranks agree on failures after every piece of work, so they always stop at the same place. */
#include "run/execute.h"

#include "core/stop.h"
#include "engine/sample.h"
#include "plan/inputs.h"
#include "run/batch/scheduler.h"
#include "run/progress.h"
#include "run/stamp.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct Loop {
    Run *run;
    Context *context;
    Progress progress;
    PlannedArray **ending; /* for each task, the arrays that nothing needs after it */
    int step, task;        /* in progress */
} Loop;

/* What the ranks want between two pieces of work, of which the greatest wins. */
enum { REQUEST_NOTHING = 0, REQUEST_SAVE = 1, REQUEST_STOP = 2, REQUEST_FAIL = 3 };

static bool agree(Context *context)
{
    return team_agree(context->team, context->error);
}

/* Returns false where the work since the last position is worth waiting for, and cannot be saved yet. */
static bool find_position(const Loop *loop, Position *position)
{
    const Plan *plan = &loop->run->plan;
    const PlannedStep *step = &plan->steps[loop->step];
    const Task *task = plan->tasks[loop->task];
    *position = (Position){.step = loop->step + (loop->task > step->made_task)};
    if (loop->task == step->own_task && task->action->pause)
        return task->action->pause(task, &position->partial);
    return loop->task <= step->own_task || loop->task > step->made_task;
}

static void save_or_stop(const Loop *loop, bool stop)
{
    Checkpoint *checkpoint = &loop->run->checkpoint;
    Position position;
    if (!find_position(loop, &position))
        return;
    if (checkpoint_is_behind(checkpoint, position) || (stop && !checkpoint->ours))
        checkpoint_save(checkpoint, &loop->run->plan, position, loop->context);
    bool advanced = checkpoint->saved.step != checkpoint->start.step ||
                    checkpoint->saved.partial.done != checkpoint->start.partial.done;
    if (stop)
        error_set(loop->context->error, STATUS_STOPPED, "stopped on request, %s %s; run again with --resume",
                  advanced ? "and saved to" : "too soon to add any work to", checkpoint->path);
}

/* Between two pieces of work. Returns whether to go on. */
static bool attend(Loop *loop)
{
    const Run *run = loop->run;
    Context *context = loop->context;
    if (run->scheduler)
        scheduler_attend(run->scheduler);
    Stop stop = stop_wanted();
    stop_fail(stop, context->error);
    bool due = run->checkpoint.path && context->team->rank == 0 && clock_now() >= run->checkpoint.due;
    int64_t request = due ? REQUEST_SAVE : REQUEST_NOTHING;
    if (stop)
        request = REQUEST_STOP;
    request = team_reduce_one(context->team, REDUCE_MAX, error_ok(context->error) ? request : REQUEST_FAIL);
    if (request == REQUEST_NOTHING)
        return true;
    if (request == REQUEST_FAIL)
        return agree(context);
    if (run->checkpoint.path) {
        save_or_stop(loop, request == REQUEST_STOP);
    } else if (run->scheduler) {
        error_set(context->error, STATUS_STOPPED, "stopped on request");
    } else {
        progress_end(&loop->progress);
        log_warning(context->log, "going on in spite of SIGUSR1, since the job has no checkpoint folder to save to");
        stop_decline();
    }
    return error_ok(context->error);
}

static void perform(Loop *loop, Task *task)
{
    progress_begin(&loop->progress);
    const Action *action = task->action;
    if (action->begin)
        action->begin(task);
    else
        task_start_sweep(task);
    double start = task_share_done(task); /* past 0 if it is resumed */
    for (bool more = true; more && attend(loop);) {
        more = action->advance ? action->advance(task) : sweep_advance(&task->sweep, task->context);
        progress_update(&loop->progress, task->section->name, task->doing ? task->doing : "computing", task_work(task),
                        start, task_share_done(task));
    }
    progress_end(&loop->progress);
    agree(task->context);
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

static void run_task(Loop *loop, Task *task)
{
    Context *context = loop->context;
    if (task->result)
        band_open(task->result, context);
    if (task->spare)
        band_open(task->spare, context);
    for (int i = 0; i < task->input_count; i++)
        band_open(task->inputs[i], context);
    task->buffers = pool_take(&context->pool, task->cost.buffer_bytes);
    task->scratch = pool_take(&context->pool, task->scratch_bytes);
    if (task->resumed.done > 0)
        checkpoint_restore_partial(&loop->run->checkpoint, &loop->run->plan, task);
    if (agree(context))
        perform(loop, task);
    context->device->backend->finish(context->device);
    pool_give(&context->pool, &task->scratch);
    pool_give(&context->pool, &task->buffers);
}

/* A step that the checkpoint has finished gets its result from there, and only writes its outputs again. */
static void run_or_restore_task(Loop *loop, PlannedStep *step)
{
    const Plan *plan = &loop->run->plan;
    Checkpoint *checkpoint = &loop->run->checkpoint;
    Task *task = plan->tasks[loop->task];
    bool restored = loop->step < checkpoint->start.step;
    if (!task->needless && !(restored && loop->task <= step->made_task))
        run_task(loop, task);
    if (loop->task != step->made_task)
        return;
    step->outcome.verified = loop->context->verify && step->result;
    if (restored)
        step->outcome = checkpoint->outcomes[loop->step];
    else if (checkpoint->path)
        checkpoint->outcomes[loop->step] = step->outcome;
    if (restored && checkpoint_holds(checkpoint, loop->step)) {
        band_open(step->result, loop->context);
        checkpoint_restore_result(checkpoint, plan, loop->step, loop->context);
    }
}

static bool run_step(Loop *loop, PlannedStep *step)
{
    double start = clock_now();
    Context *context = loop->context;
    Outcome *outcome = &step->outcome;
    memset(context->seconds, 0, sizeof context->seconds);
    for (loop->task = step->first_task; loop->task < step->end_task; loop->task++) {
        run_or_restore_task(loop, step);
        for (PlannedArray *array = loop->ending[loop->task]; array; array = array->next_ending)
            band_close(&array->band, context);
        if (!agree(context)) {
            error_prefix(context->error, arena_format(loop->run->plan.arena, "[%s]", step->section->name));
            return false;
        }
    }
    double queued = 0;
    DEVICE_CALL(context->device, timer_take, &queued);
    context->seconds[PHASE_COMPUTE] += queued;
    context_charge(context, PHASE_TOTAL, start);
    memcpy(outcome->seconds, context->seconds, sizeof outcome->seconds);
    team_slowest(context->team, outcome->seconds, PHASE_COUNT);
    inputs_warn_of_suspects(&loop->run->plan, step);
    if (outcome->clipped > 0)
        log_warning(context->log, "[%s]: %" PRId64 " values were clipped: out of the integer type's range, or NaN",
                    step->section->name, outcome->clipped);
    return agree(context);
}

bool execute_run(Run *run)
{
    Plan *plan = &run->plan;
    Context *context = run->context;
    Loop loop = {.run = run,
                 .context = context,
                 .progress = progress_create(context->log),
                 .ending = arena_allocate(plan->arena, plan->task_count * sizeof(PlannedArray *))};
    for (int i = 0; loop.ending && i < plan->array_count; i++) {
        plan->arrays[i]->next_ending = loop.ending[plan->arrays[i]->last];
        loop.ending[plan->arrays[i]->last] = plan->arrays[i];
    }
    context->wants = arena_allocate(plan->arena, context->team->size * sizeof *context->wants);
    ring_open(&context->ring, context->device, plan->slot_bytes);
    if (agree(context) && loop.ending) {
        while (loop.step < plan->step_count && run_step(&loop, &plan->steps[loop.step]))
            run->steps_done = ++loop.step;
        if (loop.step == plan->step_count && context->team->rank == 0)
            stamp_outcome(plan);
        if (loop.step == plan->step_count && outputs_publish(&plan->outputs, context->team))
            checkpoint_remove(&run->checkpoint, context);
    }
    for (int i = 0; i < plan->array_count; i++)
        band_close(&plan->arrays[i]->band, context);
    return error_ok(context->error);
}
