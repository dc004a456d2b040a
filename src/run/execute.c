/* The step loop. Ranks agree on failures between pieces of work, so they always stop at the same place. */
#include "run/execute.h"

#include "comm/transport/connect.h"
#include "core/stop.h"
#include "plan/fuse.h"
#include "plan/inputs.h"
#include "run/batch/scheduler.h"
#include "run/progress.h"
#include "run/stamp.h"

#include <inttypes.h>
#include <stdlib.h>

/* Between short pieces of work, ranks agree this often, but on no more than a share of the pieces so far. */
#define AGREEING_SECONDS 0.02
enum { PIECES_IN_STRIDE = 2 };

typedef struct Loop {
    Run *run;
    Context *context;
    Progress progress;
    PlannedArray **ending; /* for each task, the arrays that nothing needs after it */
    int task;              /* in progress */

    /* Of that task. */
    int64_t pieces, last_agreement, next_agreement; /* in pieces of work done */
    double agreed;                                  /* when that was */
} Loop;

/* What the ranks want between two pieces of work, of which the greatest wins. */
enum { REQUEST_NOTHING = 0, REQUEST_SAVE = 1, REQUEST_STOP = 2, REQUEST_FAIL = 3 };

static bool agree(Context *context)
{
    return team_agree(context->team, context->error);
}

static PlannedStep *current_step(const Loop *loop)
{
    const Plan *plan = &loop->run->plan;
    return &plan->steps[plan->tasks[loop->task]->step];
}

/* Returns false where the work since the last position is worth waiting for, and cannot be saved yet. */
static bool find_position(const Loop *loop, Position *position)
{
    const Plan *plan = &loop->run->plan;
    const PlannedStep *step = current_step(loop);
    const Task *task = plan->tasks[loop->task];
    bool made = loop->task > plan->steps[step->span_last].made_task;
    *position =
        (Position){.step = made ? step->span_last + 1 : step->span_first, .stalls = loop->run->checkpoint.start.stalls};
    if (made || step->span_first < step->span_last)
        return true;
    if (loop->task == step->own_task && task->action->pause)
        return task->action->pause(task, &position->partial);
    return loop->task <= plan->tasks[step->own_task]->runs_in;
}

static void save_or_stop(const Loop *loop, bool stop)
{
    Checkpoint *checkpoint = &loop->run->checkpoint;
    const PlannedStep *step = current_step(loop);
    Position position;
    if (!find_position(loop, &position))
        return;
    /* A save that is merely due counts too, since the run may end without warning. */
    if (step->span_first < step->span_last && step->span_first == checkpoint->start.step &&
        !position_is_past(position, checkpoint->start))
        position.stalls++;
    if (checkpoint_is_behind(checkpoint, position) || (stop && !checkpoint->ours))
        checkpoint_save(checkpoint, &loop->run->plan, position, loop->context);
    if (stop)
        error_set(loop->context->error, STATUS_STOPPED, "stopped on request, %s %s; run again with --resume",
                  position_is_past(checkpoint->saved, checkpoint->start) ? "and saved to"
                                                                         : "too soon to add any work to",
                  checkpoint->path);
}

/* How many pieces this rank would do before the next agreement. */
static int64_t propose_stride(Loop *loop)
{
    const Context *context = loop->context;
    if (context->team->size == 1 || !loop->run->plan.tasks[loop->task]->action->steady)
        return 1;
    double now = clock_now(), rate = (double)(loop->pieces - loop->last_agreement) / (now - loop->agreed);
    double seconds = context->pause_seconds > 0 ? fmin(context->pause_seconds, AGREEING_SECONDS) : AGREEING_SECONDS;
    loop->agreed = now;
    return greatest(1, (int64_t)fmin(rate * seconds, (double)loop->pieces / PIECES_IN_STRIDE));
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
    int64_t wishes[] = {error_ok(context->error) ? request : REQUEST_FAIL, -propose_stride(loop)};
    team_reduce(context->team, REDUCE_MAX, wishes, COUNT_OF(wishes));
    request = wishes[0];
    loop->last_agreement = loop->pieces;
    loop->next_agreement = loop->pieces + (request == REQUEST_NOTHING ? -wishes[1] : 1);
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
    loop->pieces = loop->last_agreement = loop->next_agreement = 0;
    for (bool more = true; more && (loop->pieces < loop->next_agreement || attend(loop)); loop->pieces++) {
        more = action->advance ? action->advance(task) : sweep_advance(&task->sweep, task->context);
        progress_update(&loop->progress, task->section->name, task->doing ? task->doing : "computing", task_work(task),
                        start, task_share_done(task));
    }
    progress_end(&loop->progress);
    if (agree(task->context) && task->context->verify && action->verify) {
        DEVICE_CALL(task->context->device, finish);
        action->verify(task);
    }
    if (action->end)
        action->end(task);
}

static void run_task(Loop *loop, Task *task)
{
    Context *context = loop->context;
    int rank = context->team->rank;
    int64_t sizes[] = {band_pool_bytes(task->result, rank), band_pool_bytes(task->spare, rank), task->cost.buffer_bytes,
                       task->scratch_bytes};
    pool_make_room(&context->pool, sizes, COUNT_OF(sizes));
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
static void run_or_restore_task(Loop *loop)
{
    const Plan *plan = &loop->run->plan;
    Checkpoint *checkpoint = &loop->run->checkpoint;
    Task *task = plan->tasks[loop->task];
    PlannedStep *step = current_step(loop);
    bool restored = task->step < checkpoint->start.step;
    if (!task->needless && !(restored && loop->task <= step->made_task))
        run_task(loop, task);
    if (!restored || loop->task != step->made_task)
        return;
    step->outcome = checkpoint->outcomes[task->step];
    if (checkpoint_holds(checkpoint, task->step)) {
        int64_t size = band_pool_bytes(step->result, loop->context->team->rank);
        pool_make_room(&loop->context->pool, &size, 1);
        band_open(step->result, loop->context);
        checkpoint_restore_result(checkpoint, plan, task->step, loop->context);
    }
}

/* A checkpoint takes the outcome as it is before the step's outputs, which a resumed job writes again. */
static void note_result(const Loop *loop, int index)
{
    const Plan *plan = &loop->run->plan;
    Checkpoint *checkpoint = &loop->run->checkpoint;
    PlannedStep *step = &plan->steps[index];
    if (index < checkpoint->start.step || plan->tasks[step->made_task]->runs_in != loop->task)
        return;
    step->outcome.verified = loop->context->verify && step->result;
    if (checkpoint->path)
        checkpoint->outcomes[index] = step->outcome;
}

static void take_time(const Loop *loop, double start)
{
    Context *context = loop->context;
    double queued = 0;
    if (!loop->run->plan.tasks[loop->task]->needless)
        DEVICE_CALL(context->device, timer_take, &queued);
    context->spent.seconds[PHASE_COMPUTE] += queued;
    context_charge(context, PHASE_TOTAL, start);
}

static bool finish_step(const Loop *loop, PlannedStep *step)
{
    Context *context = loop->context;
    Outcome *outcome = &step->outcome;
    team_slowest(context->team, (double *)&outcome->spent, SPENT_NUMBERS);
    inputs_warn_of_suspects(&loop->run->plan, step);
    if (outcome->clipped > 0)
        log_warning(context->log, "[%s]: %" PRId64 " values were clipped: out of the integer type's range, or NaN",
                    step->section->name, outcome->clipped);
    return step->finished = agree(context);
}

static bool do_task(Loop *loop)
{
    double start = clock_now();
    const Plan *plan = &loop->run->plan;
    const Task *task = plan->tasks[loop->task];
    Context *context = loop->context;
    context->spent = (Spent){0};
    run_or_restore_task(loop);
    for (PlannedArray *array = loop->ending[loop->task]; array; array = array->next_ending)
        band_close(&array->band, context);
    take_time(loop, start);
    if (!agree(context)) {
        if (context->error->cause != CAUSE_STEP)
            error_prefix(context->error, arena_format(plan->arena, "[%s]", task->section->name));
        return false;
    }
    int steps[MAX_STAGES], count = task_steps(task, steps);
    for (int i = 0; i < count; i++) {
        PlannedStep *step = &plan->steps[steps[i]];
        spent_add(&step->outcome.spent, &context->spent, 1.0 / count);
        note_result(loop, steps[i]);
        if (step->finishing_task == loop->task && !finish_step(loop, step))
            return false;
    }
    return true;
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
    context->wants = arena_allocate(plan->arena, (size_t)context->team->size * MAX_INPUTS * sizeof *context->wants);
    context->tiles = arena_allocate(plan->arena, context->team->size * sizeof *context->tiles);
    ring_open(&context->ring, context->device, plan->slot_bytes);
    bool good = exchange_open(&context->exchange, plan->pieces) && loop.ending;
    for (; good && loop.task < plan->task_count; loop.task++)
        good = do_task(&loop);
    if (good && context->team->rank == 0)
        stamp_outcome(plan);
    if (good && outputs_publish(&plan->outputs, context->team))
        checkpoint_remove(&run->checkpoint, context);
    exchange_rest(&context->exchange);
    for (int i = 0; i < plan->array_count; i++)
        band_close(&plan->arrays[i]->band, context);
    return error_ok(context->error);
}
