/* The step loop. Ranks agree on failures between pieces of work, so they always stop at the same place. */
#include "run/execute.h"

#include "comm/transport/connect.h"
#include "core/stop.h"
#include "engine/gather.h"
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

typedef struct Course {
    Run *run;
    Context *context;
    Progress progress;
    PlannedArray **ending; /* for each task, the arrays that nothing needs after it */
    int task;              /* in progress */

    /* Of that task. */
    int64_t pieces, last_agreement, next_agreement; /* in pieces of work done */
    double agreed;                                  /* when that was */
} Course;

/* What the ranks want between two pieces of work, of which the greatest wins. */
enum { REQUEST_NOTHING = 0, REQUEST_SAVE = 1, REQUEST_STOP = 2, REQUEST_FAIL = 3 };

static bool agree(Context *context)
{
    return team_agree(context->team, context->error);
}

static PlannedStep *current_step(const Course *course)
{
    const Plan *plan = &course->run->plan;
    return &plan->steps[plan->tasks[course->task]->step];
}

/* Returns false where the work since the last position is worth waiting for, and cannot be saved yet. */
static bool find_position(const Course *course, Position *position)
{
    const Plan *plan = &course->run->plan;
    const PlannedStep *step = current_step(course);
    const Task *task = plan->tasks[course->task];
    bool made = course->task > plan->steps[step->span_last].made_task;
    *position = (Position){.step = made ? step->span_last + 1 : step->span_first,
                           .stalls = course->run->checkpoint.start.stalls};
    if (task_as_loop(task))
        return task->action->pause(task, &position->partial);
    if (made || step->span_first < step->span_last)
        return true;
    if (course->task == step->own_task && task->action->pause)
        return task->action->pause(task, &position->partial);
    return course->task <= plan->tasks[step->own_task]->runs_in;
}

static void save_or_stop(const Course *course, bool stop)
{
    Checkpoint *checkpoint = &course->run->checkpoint;
    const PlannedStep *step = current_step(course);
    Position position;
    if (!find_position(course, &position))
        return;
    /* A save that is merely due counts too, since the run may end without warning. */
    if (step->span_first < step->span_last && step->span_first == checkpoint->start.step &&
        !position_is_past(position, checkpoint->start))
        position.stalls++;
    if (checkpoint_is_behind(checkpoint, position) || (stop && !checkpoint->ours))
        checkpoint_save(checkpoint, &course->run->plan, position, course->context);
    if (stop)
        error_set(course->context->error, STATUS_STOPPED, "stopped on request, %s %s; run again with --resume",
                  position_is_past(checkpoint->saved, checkpoint->start) ? "and saved to"
                                                                         : "too soon to add any work to",
                  checkpoint->path);
}

/* How many pieces this rank would do before the next agreement. */
static int64_t propose_stride(Course *course)
{
    const Context *context = course->context;
    if (context->team->size == 1 || !course->run->plan.tasks[course->task]->action->steady)
        return 1;
    double now = clock_now(), rate = (double)(course->pieces - course->last_agreement) / (now - course->agreed);
    double seconds = context->pause_seconds > 0 ? fmin(context->pause_seconds, AGREEING_SECONDS) : AGREEING_SECONDS;
    course->agreed = now;
    return greatest(1, (int64_t)fmin(rate * seconds, (double)course->pieces / PIECES_IN_STRIDE));
}

/* Between two pieces of work. Returns whether to go on. */
static bool attend(Course *course)
{
    const Run *run = course->run;
    Context *context = course->context;
    if (run->scheduler)
        scheduler_attend(run->scheduler);
    Stop stop = stop_wanted();
    stop_fail(stop, context->error);
    bool due = run->checkpoint.path && context->team->rank == 0 && clock_now() >= run->checkpoint.due;
    int64_t request = due ? REQUEST_SAVE : REQUEST_NOTHING;
    if (stop)
        request = REQUEST_STOP;
    int64_t wishes[] = {error_ok(context->error) ? request : REQUEST_FAIL, -propose_stride(course)};
    team_reduce(context->team, REDUCE_MAX, wishes, COUNT_OF(wishes));
    request = wishes[0];
    course->last_agreement = course->pieces;
    course->next_agreement = course->pieces + (request == REQUEST_NOTHING ? -wishes[1] : 1);
    if (request == REQUEST_NOTHING)
        return true;
    if (request == REQUEST_FAIL)
        return agree(context);
    if (run->checkpoint.path) {
        save_or_stop(course, request == REQUEST_STOP);
    } else if (run->scheduler) {
        error_set(context->error, STATUS_STOPPED, "stopped on request");
    } else {
        progress_end(&course->progress);
        log_warning(context->log, "going on in spite of SIGUSR1, since the job has no checkpoint folder to save to");
        stop_decline();
    }
    return error_ok(context->error);
}

static void perform(Course *course, Task *task)
{
    progress_begin(&course->progress);
    task_begin(task);
    double start = task_share_done(task); /* past 0 if it is resumed */
    course->pieces = course->last_agreement = course->next_agreement = 0;
    for (bool more = true; more && (course->pieces < course->next_agreement || attend(course)); course->pieces++) {
        more = task_advance(task);
        progress_update(&course->progress, task->section->name, task->doing ? task->doing : "computing",
                        task_work(task), start, task_share_done(task));
    }
    progress_end(&course->progress);
    task_verify(task);
    if (task->action->end)
        task->action->end(task);
}

static void run_task(Course *course, Task *task)
{
    Context *context = course->context;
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
    if (task->resumed.done > 0 && !task_as_loop(task))
        checkpoint_restore_partial(&course->run->checkpoint, &course->run->plan, task);
    if (agree(context))
        perform(course, task);
    context->device->backend->finish(context->device);
    pool_give(&context->pool, &task->scratch);
    pool_give(&context->pool, &task->buffers);
}

/* A step that the checkpoint has finished gets its result from there, and only writes its outputs again. */
static void run_or_restore_task(Course *course)
{
    const Plan *plan = &course->run->plan;
    Checkpoint *checkpoint = &course->run->checkpoint;
    Task *task = plan->tasks[course->task];
    PlannedStep *step = current_step(course);
    bool restored = task->step < checkpoint->start.step;
    if (task_as_loop(task))
        checkpoint_restore_loop(checkpoint, plan, task);
    if (!task->needless && !task->loop && !(restored && course->task <= step->made_task))
        run_task(course, task);
    if (!restored || course->task != step->made_task)
        return;
    step->outcome = checkpoint->outcomes[task->step];
    if (checkpoint_holds(checkpoint, task->step)) {
        int64_t size = band_pool_bytes(step->result, course->context->team->rank);
        pool_make_room(&course->context->pool, &size, 1);
        band_open(step->result, course->context);
        checkpoint_restore_result(checkpoint, plan, task->step, course->context);
    }
}

/* A checkpoint takes the outcome as it is before the step's outputs, which a resumed job writes again. */
static bool note_result(const Course *course, int index)
{
    const Plan *plan = &course->run->plan;
    Checkpoint *checkpoint = &course->run->checkpoint;
    PlannedStep *step = &plan->steps[index];
    if (index < checkpoint->start.step || plan_finished_with(plan, step->made_task) != course->task)
        return true;
    step->outcome.verified = course->context->verify && step->result;
    step->outcome.has_value = step->result && !step->hidden && array_is_single(&step->info);
    if (step->outcome.has_value)
        step->outcome.value = band_fetch_single(step->result, course->context);
    if (checkpoint->path)
        checkpoint->outcomes[index] = step->outcome;
    return true;
}

/* The steps of the body share what the loop has spent for them all. It is left with the whole. */
static void share_loop_time(const Plan *plan, const Loop *loop)
{
    Spent *own = &plan->steps[loop->step].outcome.spent, shared = *own;
    for (int i = loop->first_step; i < loop->step; i++) {
        spent_add(own, &plan->steps[i].outcome.spent, 1);
        spent_add(&plan->steps[i].outcome.spent, &shared, 1.0 / (loop->step - loop->first_step));
    }
}

static bool finish_step(const Course *course, PlannedStep *step)
{
    Context *context = course->context;
    Outcome *outcome = &step->outcome, *owner = &course->run->plan.steps[step->owner].outcome;
    team_slowest(context->team, (double *)&outcome->spent, SPENT_NUMBERS);
    inputs_warn_of_suspects(&course->run->plan, step);
    if (outcome->clipped > 0)
        log_warning(context->log, "[%s]: %" PRId64 " values were clipped: out of the integer type's range, or NaN",
                    step->section->name, outcome->clipped);
    if (step->loop && step == &course->run->plan.steps[step->loop->step])
        share_loop_time(&course->run->plan, step->loop);
    if (owner != outcome) {
        spent_add(&owner->spent, &outcome->spent, 1);
        owner->clipped += outcome->clipped;
    }
    return step->finished = agree(context);
}

/* Calls `visit` for each step that the task has worked for, as long as that returns true. */
static bool each_step(const Course *course, bool (*visit)(const Course *course, int step))
{
    const Task *task = course->run->plan.tasks[course->task];
    const Loop *loop = task_as_loop(task);
    int steps[MAX_STAGES], count = task_steps(task, steps);
    for (int i = loop ? loop->first_step : 0; loop && i < loop->step; i++)
        if (!visit(course, i))
            return false;
    for (int i = 0; i < count; i++)
        if (!visit(course, steps[i]))
            return false;
    return true;
}

static bool finish_if_through(const Course *course, int index)
{
    PlannedStep *step = &course->run->plan.steps[index];
    return step->finishing_task != course->task || finish_step(course, step);
}

static void charge_steps(const Course *course, double start)
{
    const Plan *plan = &course->run->plan;
    const Task *task = plan->tasks[course->task];
    Context *context = course->context;
    if (!task->needless)
        context_take_timers(context);
    context_charge(context, PHASE_TOTAL, start);
    int steps[MAX_STAGES], count = task_steps(task, steps);
    for (int i = 0; i < count; i++)
        spent_add(&plan->steps[steps[i]].outcome.spent, &context->spent, 1.0 / count);
}

static bool do_task(Course *course)
{
    double start = clock_now();
    const Task *task = course->run->plan.tasks[course->task];
    Context *context = course->context;
    context->spent = (Spent){0};
    run_or_restore_task(course);
    each_step(course, note_result);
    for (PlannedArray *array = course->ending[course->task]; array; array = array->next_ending)
        band_close(&array->band, context);
    charge_steps(course, start);
    if (agree(context))
        return each_step(course, finish_if_through);
    error_blame_step(context->error, task->section->name);
    return false;
}

bool execute_run(Run *run)
{
    Plan *plan = &run->plan;
    Context *context = run->context;
    Course course = {.run = run,
                     .context = context,
                     .progress = progress_create(context->log),
                     .ending = arena_allocate(plan->arena, plan->task_count * sizeof(PlannedArray *))};
    for (int i = 0; course.ending && i < plan->array_count; i++) {
        plan->arrays[i]->next_ending = course.ending[plan->arrays[i]->last];
        course.ending[plan->arrays[i]->last] = plan->arrays[i];
    }
    context->wants = arena_allocate(plan->arena, (size_t)context->team->size * MAX_INPUTS * sizeof *context->wants);
    context->tiles = arena_allocate(plan->arena, context->team->size * sizeof *context->tiles);
    ring_open(&context->ring, context->device, plan->slot_bytes);
    bool good = exchange_open(&context->exchange, plan->pieces) && course.ending;
    for (; good && course.task < plan->task_count; course.task++)
        good = do_task(&course);
    if (good && context->team->rank == 0)
        stamp_outcome(plan);
    if (good && outputs_publish(&plan->outputs, context->team))
        checkpoint_remove(&run->checkpoint, context);
    exchange_rest(&context->exchange);
    for (int i = 0; i < plan->array_count; i++)
        band_close(&plan->arrays[i]->band, context);
    for (int i = 0; i < plan->task_count; i++)
        if (plan->tasks[i]->snapshots)
            snapshots_close(plan->tasks[i]->snapshots);
    return error_ok(context->error);
}
