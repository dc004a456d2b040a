/*
 * Tasks are visited from the last to the first. One joins a chain if that chain is all that reads its result, and then
 * runs when the chain's last task does.
 */
#include "plan/fuse.h"

/* Values of `read_in` that are not a task. */
enum { UNREAD = -1, STORED = -2 };

bool plan_can_stream(const Band *input, int64_t largest_cache)
{
    return source_cache_needed(input->source, band_owned(input, 0)) <=
           greatest(largest_cache, input->source->cache_bytes) / 2;
}

static bool can_be_in_chain(const Task *task)
{
    return task->chain && !task->loads_or_saves && task->stage.op->locality != LOCALITY_ELSEWHERE;
}

static bool is_local(const Plan *plan, const PlannedStep *step)
{
    return can_be_in_chain(plan->tasks[step->own_task]);
}

/*
 * A checkpoint keeps nothing of a span that is under way. So a chain then reaches over local steps only, and not over
 * too many, and it leaves alone what a resumed job has done already.
 */
static bool checkpoints_allow(const Plan *plan, const Task *task, const Task *last)
{
    const PlannedStep *own = &plan->steps[task->step];
    if (own->written && task->result == own->result)
        return false;
    if (task->step == last->step)
        return true;
    if (plan->steps_apart || task->step / MAX_STAGES != last->step / MAX_STAGES ||
        (task->step < plan->resumed_step && plan->resumed_step <= last->step))
        return false;
    for (int step = task->step; step <= last->step; step++)
        if (!is_local(plan, &plan->steps[step]))
            return false;
    return true;
}

/* Whether it is an input itself, and not an array that one is loaded into. */
static bool is_file(const PlannedArray *array)
{
    return array->band.source && !array->mover;
}

static bool is_large_beside(const Band *band, const Band *other)
{
    return band && array_bytes(&band->info) > array_bytes(&other->info) / 8;
}

static bool is_save(const Task *task)
{
    return task->loads_or_saves && !task->inputs[0]->source;
}

/* A task that runs later keeps its inputs until then, and not its result. Meanwhile, others may need the memory. */
static bool can_wait(const Plan *plan, int index, int until)
{
    const Task *task = plan->tasks[index];
    int64_t kept = 0;
    for (int i = 0; i < task->input_count; i++) {
        const PlannedArray *input = plan_array(plan, task->inputs[i]);
        if (!is_file(input) && is_large_beside(&input->band, task->result))
            kept += array_bytes(&input->band.info);
    }
    for (int i = index + 1; i < until && kept > array_bytes(&task->result->info); i++)
        if (plan->tasks[i]->runs_in == i && !is_save(plan->tasks[i]) &&
            is_large_beside(plan->tasks[i]->result, task->result))
            return false;
    return true;
}

static bool join_chain(const Plan *plan, int index, int64_t largest_cache)
{
    Task *task = plan->tasks[index];
    if (!can_be_in_chain(task) || task->stage.op->locality == LOCALITY_SPREAD)
        return false;
    const PlannedArray *result = plan_array(plan, task->result);
    if (result->is_kept || result->must_be_stored || result->read_in == UNREAD || result->read_in == STORED)
        return false;
    /* Only the tiles of a lone copy follow chunks of any shape. */
    for (int i = 0; i < task->input_count; i++) {
        const PlannedArray *input = plan_array(plan, task->inputs[i]);
        if (is_file(input) && !plan_can_stream(&input->band, largest_cache))
            return false;
    }
    const Task *last = plan->tasks[result->read_in];
    if (task->loop != last->loop || task->varies != last->varies)
        return false;
    return can_wait(plan, index, result->read_in) && (!plan->has_checkpoints || checkpoints_allow(plan, task, last)) &&
           chain_prepend(last->chain, &task->stage);
}

static void note_reading(const Plan *plan, const Task *task, int input)
{
    PlannedArray *array = plan_array(plan, task->inputs[input]);
    /* What is broadcast would be computed again for each repeat. */
    bool by_tiles = can_be_in_chain(task) && task->stage.op->locality != LOCALITY_REPEATED &&
                    !(task->stage.whole_inputs >> input & 1) &&
                    (task->stage.op->locality == LOCALITY_SHIFTED || task->stage.op->locality == LOCALITY_SPREAD ||
                     rect_equal(array_rect(&array->band.info), array_rect(&task->result->info)));
    array->read_in = by_tiles && (array->read_in == UNREAD || array->read_in == task->runs_in) ? task->runs_in : STORED;
}

static void take_inputs_of_chain(Task *task)
{
    task->input_count = task->chain->input_count;
    for (int i = 0; i < task->input_count; i++)
        task->inputs[i] = task->chain->values[i].band;
}

static void find_chains(const Plan *plan, bool fuses, int64_t largest_cache)
{
    for (int i = 0; i < plan->array_count; i++)
        plan->arrays[i]->read_in = UNREAD;
    for (int i = plan->task_count - 1; i >= 0; i--) {
        Task *task = plan->tasks[i];
        if (task->chain) {
            chain_start(task->chain, &task->stage);
            task->input_count = task->stage.input_count;
            memcpy((void *)task->inputs, (const void *)task->stage.inputs, sizeof task->inputs);
        }
        task->needless = fuses && join_chain(plan, i, largest_cache);
        task->runs_in = task->needless ? plan_array(plan, task->result)->read_in : i;
        if (task->needless)
            task->result->store = STORE_CHAIN;
        for (int input = 0; input < task->input_count; input++)
            note_reading(plan, task, input);
    }
    for (int i = 0; i < plan->task_count; i++)
        if (plan->tasks[i]->chain)
            take_inputs_of_chain(plan->tasks[i]);
}

int plan_finished_with(const Plan *plan, int index)
{
    const Task *task = plan->tasks[index];
    return task->loop ? plan->steps[task->loop->step].own_task : task->runs_in;
}

static void find_spans(const Plan *plan)
{
    for (PlannedStep *step = plan->steps; step->section; step++) {
        step->finishing_task = step->first_task;
        for (int i = step->first_task; i < step->end_task; i++)
            step->finishing_task = (int)greatest(step->finishing_task, plan_finished_with(plan, i));
    }
    for (int first = 0, last = 0; first < plan->step_count; first = ++last) {
        for (int step = first; step <= last; step++)
            last = (int)greatest(last, plan->tasks[plan->steps[step].finishing_task]->step);
        for (int step = first; step <= last; step++) {
            plan->steps[step].span_first = first;
            plan->steps[step].span_last = last;
        }
    }
}

static void use_in(const Plan *plan, const Band *band, int task)
{
    if (band)
        plan_array(plan, band)->last = task;
}

static void keep_until(const Plan *plan, const Band *band, int task)
{
    if (band && (!plan_array(plan, band)->carried_by || task > plan_array(plan, band)->last))
        use_in(plan, band, task);
}

static void find_last_uses(const Plan *plan)
{
    for (int i = 0; i < plan->task_count; i++) {
        const Task *task = plan->tasks[i];
        const Loop *loop = task_as_loop(task);
        int until = task->loop ? plan_finished_with(plan, i) : i;
        for (int input = 0; input < task->input_count; input++)
            use_in(plan, task->inputs[input], until);
        use_in(plan, task->result, until);
        use_in(plan, task->spare, until);
        for (int k = 0; loop && k < loop->carry_count; k++) {
            use_in(plan, loop->carries[k].state, i);
            use_in(plan, loop->carries[k].spare, i);
        }
    }
    /* A result is kept for as long as a checkpoint may need it, unless it can be read back from its output. */
    for (const PlannedStep *step = plan->steps; step->section && plan->has_checkpoints; step++) {
        const PlannedStep *last = &plan->steps[plan->steps[step->last_reader].span_last];
        keep_until(plan, step->result, (step->written && !step->file ? plan->task_count : last->end_task) - 1);
    }
}

void plan_fuse(Plan *plan, bool fuses, int64_t largest_cache)
{
    find_chains(plan, fuses, largest_cache);
    find_spans(plan);
    find_last_uses(plan);
}

bool plan_cut_chain(const Plan *plan, const Task *task, const Band *wasted)
{
    const Chain *chain = task->chain;
    if (!wasted && (!chain || chain->stage_count == 1))
        return false;
    PlannedArray *array = plan_array(plan, wasted ? wasted : chain->stages[(chain->stage_count - 2) / 2]->result);
    bool changes = !array->must_be_stored;
    array->must_be_stored = true;
    return changes;
}

int task_steps(const Task *task, int steps[MAX_STAGES])
{
    int count = 0;
    for (int i = 0; task->chain && i < task->chain->stage_count; i++)
        if (task->chain->stages[i]->step != task->step &&
            (count == 0 || steps[count - 1] != task->chain->stages[i]->step))
            steps[count++] = task->chain->stages[i]->step;
    steps[count] = task->step;
    return count + 1;
}

int task_shown_steps(const Plan *plan, const Task *task, int steps[MAX_STAGES])
{
    int shown = 0;
    for (int i = 0, count = task_steps(task, steps); i < count; i++)
        if (!plan->steps[steps[i]].hidden)
            steps[shown++] = steps[i];
    return shown;
}

static int list_others_in_loop(const Loop *loop, int step, int **others, Arena *arena)
{
    int count = 0;
    *others = arena_allocate(arena, (loop->step - loop->first_step) * sizeof **others);
    for (int i = loop->first_step; i < loop->step && *others; i++)
        if (i != step)
            (*others)[count++] = i;
    return count;
}

int plan_fused_with(const Plan *plan, int step, int **others, Arena *arena)
{
    const Loop *loop = plan->steps[step].loop;
    if (loop && !loop->apart)
        return list_others_in_loop(loop, step, others, arena);
    int count = 0;
    *others = NULL;
    for (int i = plan->steps[step].first_task; i < plan->steps[step].end_task; i++) {
        int steps[MAX_STAGES];
        for (int k = task_shown_steps(plan, plan->tasks[plan->tasks[i]->runs_in], steps) - 1; k >= 0; k--) {
            int place = 0;
            while (place < count && (*others)[place] < steps[k])
                place++;
            if (steps[k] == step || (place < count && (*others)[place] == steps[k]))
                continue;
            *others = arena_grow(arena, *others, count, sizeof **others);
            if (!*others)
                return 0;
            memmove(*others + place + 1, *others + place, (count++ - place) * sizeof **others);
            (*others)[place] = steps[k];
        }
    }
    return count;
}
