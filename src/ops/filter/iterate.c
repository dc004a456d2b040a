/*
 * A filter's iterations as passes. They alternate between the result and the spare, and the last ends in the result.
 * With a tolerance, every checked iteration is a pass of its own.
 */
#include "engine/chain_task.h"
#include "engine/chain_verify.h"
#include "engine/compile/compiled.h"
#include "engine/differ.h"
#include "engine/move.h"
#include "ops/filter/compiled.h"
#include "ops/filter/ghosts.h"
#include "ops/filter/pass.h"

typedef struct Passes {
    FilterStep *step;
    int64_t limit;
    int most_steps;       /* iterations in one pass */
    int64_t done, passes; /* not counting the pass in progress */
    int64_t deepest_halo; /* in rows; 0 if every pass exchanges its own */
    Stage stage;          /* of that pass */
    Chain chain;
    bool has_set_out;
    int64_t changes_at; /* in the task's scratch */
} Passes;

static int choose_most_steps(const Task *task, const FilterStep *step, int64_t limit)
{
    const ArrayInfo *info = &task->result->info;
    int built_in = filter_can_iterate(&step->filter) && step->alpha != ALPHA_WEIGHS_COLOUR ? MAX_FUSED : 1;
    int most = step->compiled_steps ? step->compiled_steps : built_in;
    /* In a strip of few rows, deep halos would be most of the work. */
    int64_t rows = limit / array_pixel_bytes(info) / greatest(info->columns, 1);
    return (int)clamp(rows >= info->rows ? most : rows / 4 / greatest(window_radius(step->filter.y), 1), 1,
                      least(most, step->iterations));
}

/* The passes for this many iterations, up to and including a check if there are any. */
static int64_t passes_in_run(const Passes *run, int64_t iterations)
{
    int64_t checked = run->step->check_every && iterations > 0;
    return divide_up(iterations - checked, run->most_steps) + checked;
}

static int64_t passes_after(const Passes *run, int64_t done)
{
    const FilterStep *step = run->step;
    int64_t length = step->check_every ? step->check_every : step->iterations;
    int64_t first = least(length - done % length, step->iterations - done), rest = step->iterations - done - first;
    return passes_in_run(run, first) + rest / length * passes_in_run(run, length) + passes_in_run(run, rest % length);
}

static Band *pass_target(const Task *task, int64_t pass)
{
    return (passes_after(task->state, 0) - pass) % 2 ? task->result : task->spare;
}

/* Makes the task's sweep one pass of step->filter.steps iterations, or else a copy. */
static void set_up(Task *task, const TileOp *op, Band *from, Band *to)
{
    Passes *run = task->state;
    run->stage = task_stage(task, op, run->step);
    run->stage.inputs[0] = from;
    run->stage.result = to;
    if (op == &COPY_TILES)
        run->stage.input_count = 1;
    chain_start(&run->chain, &run->stage);
    chain_fit(&run->chain, task, array_rect(&to->info), run->limit);
}

static int64_t halo_of_pass(const FilterStep *step)
{
    return (int64_t)window_radius(step->filter.y) * step->filter.steps;
}

/* The pass finds `held` ghost rows in its input, and makes `made`. */
static void set_up_pass(Task *task, Band *from, Band *to, int64_t held, int64_t made)
{
    Passes *run = task->state;
    from->filled_ghost_rows = held;
    if (run->step->source_input)
        task->inputs[run->step->source_input]->filled_ghost_rows = run->deepest_halo;
    set_up(task, filter_tiles(run->step), from, to);
    run->chain.tiling.ghost_rows = made;
    run->chain.tiling.wraps = run->step->filter.y.boundary == BOUNDARY_WRAP;
}

/* Other sweeps know nothing of them. */
static void forget_ghosts(const Task *task)
{
    for (int i = 0; i < task->input_count; i++)
        task->inputs[i]->filled_ghost_rows = 0;
    task->result->filled_ghost_rows = 0;
    if (task->spare)
        task->spare->filled_ghost_rows = 0;
}

/* Deep halos come to as many bytes as those of single passes, which are the ones that are counted. */
static void reserve(Task *task, Band *from, Band *to, int64_t times)
{
    Passes *run = task->state;
    set_up_pass(task, from, to, 0, 0);
    chain_reserve(&run->chain, times);
    int64_t made = run->deepest_halo - halo_of_pass(run->step);
    for (int in_place = 0; in_place <= (from != task->inputs[0]) && made > 0; in_place++) {
        set_up_pass(task, from, to, in_place ? run->deepest_halo : 0, made);
        chain_reserve(&run->chain, 0);
    }
    forget_ghosts(task);
}

static bool shape_arrays(Task *task)
{
    FilterStep *step = ((const Passes *)task->state)->step;
    step->compiled_steps = stencil_plan_passes(task, step);
    ghosts_ask(task, step, choose_most_steps(task, step, INT64_MAX));
    return true;
}

static void fit(Task *task, int64_t limit)
{
    Passes *run = task->state;
    FilterStep *step = run->step;
    run->limit = limit;
    run->most_steps = choose_most_steps(task, step, limit);
    run->deepest_halo = ghosts_depth(task, step, limit);
    if (run->deepest_halo <= (int64_t)window_radius(step->filter.y) * run->most_steps)
        run->deepest_halo = 0;
    /* Shorter passes cut their tiles differently, so each length needs room. Only the longest counts as traffic. */
    for (step->filter.steps = 1; step->filter.steps <= run->most_steps; step->filter.steps++) {
        int64_t passes = passes_after(run, 0), counts = step->filter.steps == run->most_steps;
        reserve(task, task->inputs[0], pass_target(task, 0), counts);
        bool either_way = task->resumed.done > 0;
        if (passes > 1 || either_way)
            reserve(task, task->spare, task->result, counts * (passes / 2));
        if (passes > 2 || either_way)
            reserve(task, task->result, task->spare, counts * ((passes - 1) / 2));
    }
    /* Iterations that end early may end in the spare. */
    if (step->check_every && task->spare) {
        set_up(task, &COPY_TILES, task->spare, task->result);
        chain_reserve(&run->chain, 0);
    }
    run->changes_at = task->scratch_bytes;
    task->scratch_bytes += step->check_every ? DIFFER_BYTES : 0;
    step->filter.steps = run->most_steps;
    set_up(task, filter_tiles(step), task->inputs[0], pass_target(task, 0));
}

static bool is_in_a_pass(const Passes *run)
{
    return run->stage.op == filter_tiles(run->step);
}

static double share_done(const Task *task)
{
    const Passes *run = task->state;
    double of_pass = is_in_a_pass(run) ? fmod(sweep_share_done(&task->sweep), 1) : 0;
    return ((double)run->done + of_pass * run->step->filter.steps) / (double)run->step->iterations;
}

static void start_pass(Task *task, Band *from)
{
    Passes *run = task->state;
    FilterStep *step = run->step;
    int64_t until_check = step->iterations - run->done, left = until_check;
    step->changes = NULL;
    if (step->check_every) {
        until_check = least(left, step->check_every - run->done % step->check_every);
        left = greatest(until_check - 1, 1);
        if (until_check == 1) {
            step->changes = (Difference *)(task->scratch.data + run->changes_at);
            differ_clear(task, step->changes);
        }
    }
    step->filter.steps = (int)least(left, run->most_steps);
    int64_t halo = halo_of_pass(step), last_made = run->chain.tiling.ghost_rows;
    int64_t held = last_made >= halo ? last_made : 0;
    /* The ranks meet at a check anyway, so no ghost rows are computed for the passes after it. */
    int64_t useful = least(until_check - step->filter.steps, run->deepest_halo) * window_radius(step->filter.y);
    int64_t made = clamp((held ? held : run->deepest_halo) - halo, 0, useful);
    set_up_pass(task, from, pass_target(task, run->passes), held, made);
    task_start_sweep(task);
}

/* Gets a kernel for each length of pass that no built-in one takes. Without them, those passes are of one iteration. */
static void compile_passes(const Task *task, int64_t done)
{
    Passes *run = task->state;
    FilterStep *step = run->step;
    const Tap *taps = (const Tap *)run->chain.host_fixed;
    int64_t length = step->check_every ? step->check_every : step->iterations;
    int64_t first = least(length - done % length, step->iterations - done), rest = step->iterations - done - first;
    const int64_t runs[] = {first, least(rest, length), rest % length};
    bool good =
        team_agree(task->context->team, task->context->error) && stencil_compile(task, step, taps, run->most_steps);
    for (int i = 0; i < COUNT_OF(runs) && good && !filter_can_iterate(&step->filter); i++) {
        int left = (int)((runs[i] - (step->check_every > 0)) % run->most_steps);
        good = left <= 1 || stencil_compile(task, step, taps, left);
    }
    if (good)
        task->outcome->kernel = KERNEL_COMPILED;
    else if (!filter_can_iterate(&step->filter))
        run->most_steps = 1;
}

/* Resuming has to do this first, since which array a pass reads depends on the lengths of all. */
static void set_out(Task *task)
{
    Passes *run = task->state;
    if (run->has_set_out)
        return;
    run->has_set_out = true;
    chain_begin(&run->chain);
    if (run->step->compiled_steps > 0)
        compile_passes(task, task->resumed.done);
}

static void begin(Task *task)
{
    Passes *run = task->state;
    set_out(task);
    ghosts_fill_source(task, run->step, run->deepest_halo);
    start_pass(task, run->done > 0 ? pass_target(task, run->passes - 1) : task->inputs[0]);
}

/* What a pass reads stays whole until the pass ends. */
static bool pause(const Task *task, PartialState *partial)
{
    const Passes *run = task->state;
    *partial = (PartialState){.done = run->done, .band = run->stage.inputs[0]};
    return is_in_a_pass(run);
}

static Band *resume(Task *task)
{
    Passes *run = task->state;
    if (task->resumed.done >= run->step->iterations)
        return NULL;
    set_out(task);
    run->done = task->resumed.done;
    run->passes = passes_after(run, 0) - passes_after(run, run->done);
    return pass_target(task, run->passes - 1);
}

/* Returns whether the iterations are over. */
static bool finish_pass(Task *task)
{
    Passes *run = task->state;
    const FilterStep *step = run->step;
    Outcome *outcome = task->outcome;
    outcome->iterations = run->done += step->filter.steps;
    bool over = run->done == step->iterations;
    if (step->changes) {
        outcome->has_change = true;
        outcome->last_change = differ_collect(task, step->changes).excess;
        outcome->unconverged = outcome->last_change > step->tolerance;
        over |= !outcome->unconverged;
    }
    if (task->context->verify && (over || is_sampled(run->passes)))
        chain_verify(&run->chain);
    run->passes++;
    return over;
}

static bool advance(Task *task)
{
    const Passes *run = task->state;
    if (sweep_advance(&task->sweep, task->context))
        return true;
    if (!is_in_a_pass(run))
        return false;
    if (!finish_pass(task)) {
        start_pass(task, run->stage.result);
        return true;
    }
    if (run->stage.result == task->result)
        return false;
    forget_ghosts(task);
    set_up(task, &COPY_TILES, task->spare, task->result);
    task_start_sweep(task);
    return true;
}

static void end(Task *task)
{
    forget_ghosts(task);
    chain_end(&((Passes *)task->state)->chain);
}

bool filter_iterate(StepBuilder *builder, FilterStep *step)
{
    static const Action ACTION = {.fit = fit,
                                  .begin = begin,
                                  .advance = advance,
                                  .end = end,
                                  .share_done = share_done,
                                  .pause = pause,
                                  .resume = resume,
                                  .shape_arrays = shape_arrays,
                                  .steady = true};
    Passes *run = builder_set_action(builder, &ACTION, sizeof *run);
    if (run)
        run->step = step;
    if (step->instructions)
        step->kernels = arena_allocate(builder->arena, MAX_ROUNDS * sizeof *step->kernels);
    builder->task.streams = step->iterations == 1;
    builder->wants_spare = step->iterations > 1;
    return error_ok(builder->arena->error);
}
