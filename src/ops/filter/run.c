/*
 * A filter's iterations as passes. They alternate between the result and the spare, and the last ends in the result.
 * With a tolerance, every checked iteration is a pass of its own.
 */
#include "engine/differ.h"
#include "ops/filter/filter.h"

#include <stdlib.h>

static int choose_fused(const Task *task, const FilterStep *step, int64_t limit)
{
    const Filter *filter = &step->filter;
    const ArrayInfo *info = &task->result->info;
    if (!filter_can_iterate(filter) || step->alpha == ALPHA_WEIGHS_COLOUR)
        return 1;
    /* In a strip of few rows, deep halos would be most of the work. */
    int64_t rows = limit / array_pixel_bytes(info) / greatest(info->columns, 1);
    return (int)clamp(rows >= info->rows ? MAX_FUSED : rows / 4, 1, least(MAX_FUSED, step->iterations));
}

/* The passes for this many iterations, up to and including a check if there are any. */
static int64_t passes_in_run(const FilterStep *step, int64_t iterations)
{
    int64_t checked = step->check_every && iterations > 0;
    return divide_up(iterations - checked, step->fused) + checked;
}

static int64_t passes_after(const FilterStep *step, int64_t done)
{
    int64_t run = step->check_every ? step->check_every : step->iterations;
    int64_t first = least(run - done % run, step->iterations - done), rest = step->iterations - done - first;
    return passes_in_run(step, first) + rest / run * passes_in_run(step, run) + passes_in_run(step, rest % run);
}

static int64_t count_passes(const FilterStep *step)
{
    return passes_after(step, 0);
}

static Band *pass_target(const Task *task, int64_t pass)
{
    return (count_passes(task->state) - pass) % 2 ? task->result : task->spare;
}

static void locate_move(const void *op, int rank, Tile *tile)
{
    const Task *task = op;
    Strips strips = task_strips(task, ((const FilterStep *)task->state)->limit);
    tile->inputs[0] = tile->output = strips_at(&strips, rank, tile->index);
}

/* For iterations that end early, in the spare. */
static const Sweep *set_up_move(Task *task)
{
    Strips strips = task_strips(task, ((const FilterStep *)task->state)->limit);
    Sweep *sweep = task_sweep(task, strips_count(&strips), locate_move, NULL);
    sweep->inputs[0] = task->spare;
    sweep->input_count = 1;
    return sweep;
}

static void reserve_pass(Task *task, const Band *from, const Band *to, int64_t times)
{
    filter_reserve_pass(task, from, to, times);
    task->host_bytes = greatest(task->host_bytes, filter_verify_bytes(task));
}

static void fit(Task *task, int64_t limit)
{
    FilterStep *step = task->state;
    step->limit = limit;
    step->fused = choose_fused(task, step, limit);
    step->change_at = filter_weight_bytes(step);
    step->weighed_at = step->kernel_at = step->change_at + (step->check_every ? DIFFER_BYTES : 0);
    /* Shorter passes cut their tiles differently, so each length needs room. Only the longest counts as traffic. */
    for (step->filter.steps = 1; step->filter.steps <= step->fused; step->filter.steps++) {
        int64_t passes = count_passes(step), counts = step->filter.steps == step->fused;
        reserve_pass(task, task->inputs[0], pass_target(task, 0), counts);
        bool either_way = task->resumed.done > 0;
        if (passes > 1 || either_way)
            reserve_pass(task, task->spare, task->result, counts * (passes / 2));
        if (passes > 2 || either_way)
            reserve_pass(task, task->result, task->spare, counts * ((passes - 1) / 2));
    }
    if (step->check_every && task->spare)
        task_reserve(task, set_up_move(task), 0);
    step->filter.steps = step->fused;
    filter_set_up_pass(task, task->inputs[0], pass_target(task, 0));
    task->work = (Work){(double)rect_pixels(array_rect(&task->result->info)) * (double)step->iterations, "cell"};
}

static double share_done(const Task *task)
{
    const FilterStep *step = task->state;
    double of_pass = task->sweep.compute ? fmod(sweep_share_done(&task->sweep), 1) : 0;
    return ((double)step->done + of_pass * step->filter.steps) / (double)step->iterations;
}

static void start_pass(Task *task, const Band *from)
{
    FilterStep *step = task->state;
    int64_t left = step->iterations - step->done;
    if (step->check_every) {
        left = least(left, step->check_every - step->done % step->check_every);
        step->measures = left == 1;
        left -= !step->measures;
    }
    step->filter.steps = (int)least(left, step->fused);
    if (step->measures)
        differ_clear(task, task->scratch.data + step->change_at);
    filter_set_up_pass(task, from, pass_target(task, step->passes));
    task_start_sweep(task);
}

static void begin(Task *task)
{
    FilterStep *step = task->state;
    filter_load_weights(task, step, task->scratch.data);
    start_pass(task, step->done > 0 ? pass_target(task, step->passes - 1) : task->inputs[0]);
}

/* What a pass reads stays whole until the pass ends. */
static bool pause(const Task *task, PartialState *partial)
{
    *partial = (PartialState){.done = ((const FilterStep *)task->state)->done, .band = task->sweep.inputs[0]};
    return task->sweep.compute != NULL;
}

static Band *resume(Task *task)
{
    FilterStep *step = task->state;
    if (task->resumed.done >= step->iterations)
        return NULL;
    step->done = task->resumed.done;
    step->passes = count_passes(step) - passes_after(step, step->done);
    return pass_target(task, step->passes - 1);
}

/* Returns whether the iterations are over. */
static bool finish_pass(Task *task)
{
    FilterStep *step = task->state;
    Outcome *outcome = task->outcome;
    outcome->iterations = step->done += step->filter.steps;
    bool over = step->done == step->iterations;
    if (step->measures) {
        outcome->has_change = true;
        outcome->last_change = differ_collect(task, task->scratch.data + step->change_at).excess;
        outcome->unconverged = outcome->last_change > step->tolerance;
        over |= !outcome->unconverged;
    }
    /* Checking every pass of a long run would take far longer than the run. */
    if (task->context->verify && (over || (step->passes & (step->passes - 1)) == 0))
        filter_verify_pass(task);
    step->passes++;
    return over;
}

static bool advance(Task *task)
{
    if (sweep_advance(&task->sweep, task->context))
        return true;
    if (!task->sweep.compute)
        return false;
    if (!finish_pass(task)) {
        start_pass(task, task->sweep.output);
        return true;
    }
    if (task->sweep.output == task->result)
        return false;
    set_up_move(task);
    task_start_sweep(task);
    return true;
}

static void end(Task *task)
{
    FilterStep *step = task->state;
    free(step->host_weights);
    step->host_weights = NULL;
}

const Action FILTER_ACTION = {.fit = fit,
                              .begin = begin,
                              .advance = advance,
                              .end = end,
                              .share_done = share_done,
                              .pause = pause,
                              .resume = resume};
