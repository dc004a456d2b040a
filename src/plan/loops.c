#include "plan/loops.h"

#include "engine/move.h"
#include "ops/loop/repeat.h"
#include "plan/saves.h"
#include "plan/snapshots.h"
#include "plan/steps.h"
#include "plan/tasks.h"

/* Begins a hidden step that copies another's result. NULL on failure. */
static PlannedStep *begin_copy(Plan *plan, const Section *section, PlannedStep *original, const char *purpose)
{
    PlannedStep *step = step_begin(plan, section, original->op);
    step->hidden = true;
    step->name = NULL;
    step->stored_name = arena_format(plan->arena, "%s.%s", original->name, purpose);
    step->owner = original->owner;
    step_note_read(plan, original);
    StepBuilder builder = step_builder(plan);
    builder_set_tile_op(&builder, &COPY_TILES, 1);
    return builder_add_band(&builder, original->result) &&
                   builder_set_result(&builder, &original->result->info, original->result->info.type) &&
                   step_add_own_task(plan, &builder)
               ? step
               : NULL;
}

static void mark_carried(const Plan *plan, Band *band, Loop *loop)
{
    band->varies_in = plan_array(plan, band)->carried_by = loop;
    plan_array(plan, band)->is_kept = true;
}

/* NULL on failure. */
static PlannedStep *find_carried(const Plan *plan, const Section *header, const char *name)
{
    PlannedStep *step = step_named(plan, name);
    if (!step)
        step_refuse_name(plan, header, "carry", name, "not an earlier step");
    else if (!step->result)
        section_refuse(header, "carry", "[%s] cannot carry [%s], which has no result", header->name, step->name);
    return error_ok(plan->arena->error) ? step : NULL;
}

bool loop_begin(Plan *plan, const Section *header)
{
    CarriedNames names[MAX_CARRIES];
    Loop *loop = arena_allocate(plan->arena, sizeof *loop);
    int count = carry_parse(names, header, "carry");
    if (!loop || count < 0)
        return false;
    loop->times = section_integer(header, "times", 1, MAX_ELEMENTS);
    loop->apart = !plan->fuses;
    for (; loop->carry_count < count; loop->carry_count++) {
        PlannedStep *start = find_carried(plan, header, names[loop->carry_count].state);
        PlannedStep *state =
            start ? begin_copy(plan, header, start, arena_format(plan->arena, "in.%s", header->name)) : NULL;
        if (!state)
            return false;
        state->name = start->name;
        state->loop = loop;
        mark_carried(plan, state->result, loop);
        loop->carries[loop->carry_count].state = state->result;
        step_end(plan);
    }
    loop->first_step = plan->step_count;
    loop->first_task = plan->task_count;
    plan->open_loop = loop;
    return error_ok(plan->arena->error);
}

static bool same_frame_axes(const ArrayInfo *a, const ArrayInfo *b)
{
    const Axes first = array_axes(a), second = array_axes(b);
    int count = axes_frame_count(&first);
    if (count != axes_frame_count(&second))
        return count <= 1 && axes_frame_count(&second) <= 1;
    for (int i = 0; i < count; i++) {
        const char *name = first.list[i].name, *other = second.list[i].name;
        if (first.list[i].length != second.list[i].length || (count > 1 && name && other && strcmp(name, other) != 0))
            return false;
    }
    return true;
}

static bool check_source(const Section *header, const CarriedNames *names, const ArrayInfo *state,
                         const ArrayInfo *source)
{
    if (!array_same_extent(state, source) || !same_frame_axes(state, source))
        return section_refuse(header, "carry", "[%s] cannot carry %s (%s) into %s (%s), which keeps its shape",
                              header->name, names->source, array_shape_label(source).text, names->state,
                              array_shape_label(state).text);
    if (state->type != source->type)
        return section_refuse(
            header, "carry", "[%s] cannot carry %s (%s) into %s (%s), which keeps its type; give both the same dtype",
            header->name, names->source, type_name(source->type), names->state, type_name(state->type));
    return true;
}

/* Whether a carry can take the array's memory, and later steps the state in its place. */
static bool can_be_taken(const Loop *loop, const Carry *carry, const Band *source)
{
    const ArrayInfo *a = &carry->state->info, *b = &source->info;
    for (const Carry *earlier = loop->carries; earlier < carry; earlier++)
        if (earlier->source == source)
            return false;
    return source->varies_in == loop && a->layout == b->layout && a->alpha == b->alpha && a->picture == b->picture;
}

/* Sets `taken` to the step of the body whose result each one takes, or NULL. */
static bool add_sources(Plan *plan, Loop *loop, const Section *header, PlannedStep *taken[MAX_CARRIES])
{
    CarriedNames names[MAX_CARRIES];
    carry_parse(names, header, "carry");
    for (int i = 0; i < loop->carry_count && error_ok(plan->arena->error); i++) {
        Carry *carry = &loop->carries[i];
        PlannedStep *step = find_carried(plan, header, names[i].source);
        if (!step || !check_source(header, &names[i], &carry->state->info, &step->result->info))
            return false;
        step_note_read(plan, step);
        /* The body is planned, and later steps find the source's values in the state. */
        if (step->result->info.layout == carry->state->info.layout)
            carry->state->info.axes = step->result->info.axes;
        carry->source = step->result;
        if (!can_be_taken(loop, carry, step->result))
            carry->source = plan_add_tile_task(plan, (Task){.stage.op = &COPY_TILES, .varies = true}, step->result,
                                               plan_add_array(plan, &carry->state->info, STORE_DEVICE));
        else if (!step->hidden)
            taken[i] = step;
        carry->spare = plan_add_array(plan, &carry->state->info, STORE_NONE);
        if (!carry->source || !carry->spare)
            return false;
        mark_carried(plan, carry->source, loop);
        mark_carried(plan, carry->spare, loop);
    }
    return error_ok(plan->arena->error);
}

/* What is needed in every so many rounds for one reader, and in every so many for another. With 0, it is not. */
static int64_t common_period(int64_t a, int64_t b)
{
    while (b != 0) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

static void need(const Plan *plan, const Band *band, int64_t period, bool is_carried)
{
    PlannedArray *array = plan_array(plan, band);
    array->period = common_period(array->period, period);
    array->leads_to_carry |= is_carried;
}

/* Readers come after makers, so going backwards each task knows when it is needed. */
static bool list_members(Plan *plan, Loop *loop)
{
    loop->member_count = plan->task_count - loop->first_task;
    loop->members = arena_allocate(plan->arena, loop->member_count * sizeof *loop->members);
    for (int i = 0; i < loop->carry_count; i++)
        need(plan, loop->carries[i].source, 1, true);
    if (loop->until) {
        need(plan, loop->until, loop->check_every, false);
        plan_array(plan, loop->until)->is_kept = true;
    }
    for (int i = loop->member_count - 1; i >= 0 && loop->members; i--) {
        Task *task = plan->tasks[loop->first_task + i];
        const PlannedArray *result = task->result ? plan_array(plan, task->result) : NULL;
        int64_t period = task->snapshots ? task->snapshots->every : result ? result->period : 1;
        loop->members[i] = (Member){task, period, .state = arena_allocate(plan->arena, task->state_bytes)};
        task->is_carried = result && result->leads_to_carry;
        task->runs = task->varies && period > 0 ? divide_up(loop->times, period) : 1;
        for (int k = 0; k < task->input_count; k++)
            need(plan, task->inputs[k], period, task->is_carried);
    }
    return error_ok(plan->arena->error);
}

static bool add_loop_step(Plan *plan, Loop *loop, const Section *header)
{
    PlannedStep *step = step_begin(plan, header, &OP_REPEAT), *taken[MAX_CARRIES] = {0};
    step->hidden = true;
    step->name = NULL;
    loop->step = plan->step_count;
    StepBuilder builder = step_builder(plan);
    builder.task.state = loop;
    if (!add_sources(plan, loop, header, taken) || !OP_REPEAT.prepare(&builder) || !list_members(plan, loop))
        return false;
    /* The loop leads to whatever any of its steps does, so all of them do. */
    for (PlannedStep *inner = &plan->steps[loop->first_step - loop->carry_count]; inner < step; inner++) {
        bool used = inner->used;
        step_note_read(plan, inner);
        inner->used = used;
    }
    for (int i = 0; i < loop->carry_count; i++)
        if (taken[i])
            taken[i]->result = loop->carries[i].state;
    plan->open_loop = NULL;
    if (!step_add_own_task(plan, &builder) || !snapshots_add_saves(plan, loop))
        return false;
    step_end(plan);
    return true;
}

bool loop_end(Plan *plan, const Section *header)
{
    Loop *loop = plan->open_loop;
    if (!add_loop_step(plan, loop, header))
        return false;
    for (PlannedStep *step = &plan->steps[loop->first_step]; step < &plan->steps[loop->step]; step++) {
        if (!section_entry(step->section, "output") || section_entry(step->section, "every"))
            continue;
        PlannedStep *copy = begin_copy(plan, step->section, step, "last");
        if (!copy || !saves_add(plan, copy))
            return false;
        step_end(plan);
    }
    return true;
}

void loop_note_readers(const PlannedStep *step)
{
    Loop *loop = step->loop;
    if (loop && step->result && step->result->varies_in == loop && !loop_carry_of(loop, step->result))
        loop->last_round_is_read |= step->last_reader > loop->step || !step->used || array_is_single(&step->info);
}
