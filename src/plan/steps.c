#include "plan/steps.h"

#include "engine/rearrange.h"
#include "plan/saves.h"
#include "plan/tasks.h"

PlannedStep *step_begin(Plan *plan, const Section *section, const Op *op)
{
    PlannedStep *step = plan_current_step(plan);
    *step = (PlannedStep){.section = section,
                          .op = op,
                          .name = section->name,
                          .stored_name = section->name,
                          .owner = plan->step_count,
                          .loop = plan->open_loop,
                          .last_reader = plan->step_count,
                          .first_task = plan->task_count,
                          .first_source = plan->source_count};
    return step;
}

void step_end(Plan *plan)
{
    plan_current_step(plan)->end_source = plan->source_count;
    plan_current_step(plan)->end_task = plan->task_count;
    plan->step_count++;
}

static bool is_same_operand(const Operand *a, const Operand *b)
{
    const Source *x = a->band->source, *y = b->band->source;
    return a->type == b->type && (a->band == b->band || (x && y && strcmp(x->label, y->label) == 0));
}

/* Adds the tasks that give an operand the type and the kind of store that its op needs. */
static Band *add_operand(Plan *plan, const StepBuilder *builder, int index)
{
    const Operand *operand = &builder->operands[index];
    for (int i = 0; i < index; i++)
        if (is_same_operand(&builder->operands[i], operand))
            return builder->task.inputs[i];
    Band *band = operand->band;
    bool sequential = band_is_sequential(band), decoded = band_compressed_source(band) != NULL;
    bool streams = builder->task.streams || operand->type != band->info.type;
    bool copies = builder->task.stage.op && !builder->task.stage.op->compute; /* in tiles that follow the chunks */
    bool needs_cache = decoded && !(copies && operand->type == band->info.type);
    if (sequential || needs_cache || (band->store == STORE_INPUT && !streams)) {
        band = plan_add_move(plan, band, plan_add_array(plan, &band->info, STORE_DEVICE));
        /* Scratch is quicker to read again than a file that must be decoded. */
        if (band && !sequential && (!decoded || streams))
            plan_offer_file(plan, band, operand->band);
    }
    return plan_add_conversion(plan, band, operand->type);
}

static Band *add_unstacking(Plan *plan, Band *from, Axis dropped)
{
    ArrayInfo info = from->info;
    Axes axes = array_axes(&info);
    Rearrangement same = rearrangement_of(&axes);
    axes_remove(&axes, axes.count - (dropped == AXIS_ROWS ? 2 : 1));
    array_set_axes(&info, &axes, plan->arena);
    return plan_add_tile_task(plan, (Task){.stage = rearrangement_stage(&same, &from->info, &info, plan->arena)}, from,
                              plan_add_array(plan, &info, STORE_DEVICE));
}

/* And makes the arrays that the task writes. */
static bool add_operands(Plan *plan, StepBuilder *builder)
{
    Task *task = &builder->task;
    /* A file is read once, and not in every round. */
    for (int i = 0; i < builder->operand_count && plan->open_loop; i++)
        task->streams &= builder->operands[i].band->varies_in != plan->open_loop && !task->stage.iteration;
    for (; task->input_count < builder->operand_count; task->input_count++)
        task->inputs[task->input_count] = add_operand(plan, builder, task->input_count);
    if (builder->has_result) {
        ArrayInfo spare = builder->result;
        spare.type = builder->wide_spare ? TYPE_FLOAT64 : spare.type;
        task->result = plan_add_array(plan, &builder->result, STORE_DEVICE);
        task->spare = builder->wants_spare ? plan_add_array(plan, &spare, STORE_DEVICE) : NULL;
    }
    return error_ok(plan->arena->error);
}

static Band *add_inner(StepBuilder *inner)
{
    return add_operands(inner->planner, inner) && plan_add_task(inner->planner, &inner->task) ? inner->task.result
                                                                                              : NULL;
}

StepBuilder step_builder(Plan *plan)
{
    PlannedStep *step = plan_current_step(plan);
    return (StepBuilder){.section = step->section,
                         .arena = plan->arena,
                         .log = plan->log,
                         .find = names_find_array,
                         .find_joined = names_find_joined,
                         .has_step = names_has_step,
                         .add_inner = add_inner,
                         .planner = plan,
                         .statistics = &plan->statistics,
                         .iteration = plan->open_loop ? &plan->open_loop->done : NULL,
                         .task.outcome = &step->outcome};
}

bool step_add_own_task(Plan *plan, StepBuilder *builder)
{
    PlannedStep *step = plan_current_step(plan);
    if (!add_operands(plan, builder))
        return false;
    step->corrected |= builder->corrected;
    step->own_task = step->made_task = plan->task_count;
    if (!plan_add_task(plan, &builder->task))
        return false;
    if (!builder->has_result)
        return true;
    Band *made =
        builder->unstacks ? add_unstacking(plan, builder->task.result, builder->unstacked) : builder->task.result;
    step->result = plan_add_conversion(plan, made, builder->has_dtype ? builder->dtype : builder->result.type);
    if (!step->result)
        return false;
    step->info = step->result->info;
    step->made_task = plan->task_count - 1;
    return true;
}

static bool check_resultless(const Section *section)
{
    for (const Key *key = STEP_KEYS; key->name; key++)
        if (strcmp(key->name, "op") != 0 && section_entry(section, key->name))
            return section_refuse(section, key->name, "[%s] has no result, so it takes no %s", section->name,
                                  key->name);
    return true;
}

/* In a loop, an output of the last round is added after it. */
static bool add_outputs(Plan *plan, const StepBuilder *builder)
{
    PlannedStep *step = plan_current_step(plan);
    const Section *section = step->section;
    bool has_every = section_entry(section, "every") != NULL;
    if (has_every && !plan->open_loop)
        return section_refuse(section, "every", "every in [%s] needs a [repeat] loop around it", section->name);
    if (!section_entry(section, "output")) {
        section_integer(section, "every", 1, MAX_ELEMENTS);
        builder_warn_unused(builder, "every", "to output, which is not given");
    }
    /* The report gives its value. */
    if (array_is_single(&step->info))
        step->used = plan_array(plan, step->result)->is_kept = true;
    return plan->open_loop && !has_every ? error_ok(plan->arena->error) : saves_add(plan, step);
}

static bool is_carried(const Plan *plan, const char *name)
{
    for (const Step *step = plan->job.steps; step < plan->job.steps + plan->job.step_count; step++)
        if (step->section.is_loop && section_entry(&step->section, "carry") &&
            strcasestr(section_entry(&step->section, "carry")->value, name))
            return true;
    return false;
}

/* Whether nothing needs the result but the steps that read it. */
static bool can_stand_for_input(const Plan *plan, const StepBuilder *builder)
{
    if (!builder->is_its_input || plan->open_loop || array_is_single(&builder->result))
        return false;
    for (const Key *key = STEP_KEYS; key->name; key++)
        if (strcmp(key->name, "op") != 0 && section_entry(builder->section, key->name))
            return false;
    return !is_carried(plan, builder->section->name);
}

static void fit_nothing(Task *task, int64_t limit)
{
    (void)task, (void)limit;
}

static void begin_nothing(Task *task)
{
    (void)task;
}

static bool advance_nothing(Task *task)
{
    (void)task;
    return false;
}

static bool stand_for_input(Plan *plan, const StepBuilder *builder)
{
    static const Action NOTHING = {.fit = fit_nothing, .begin = begin_nothing, .advance = advance_nothing};
    PlannedStep *step = plan_current_step(plan);
    Band *band = builder->operands[0].band;
    step->input = band->source;
    step->info = band->info;
    step->own_task = step->made_task = plan->task_count;
    if (!plan_add_task(plan, &(Task){.action = &NOTHING, .inputs = {band}, .input_count = 1, .streams = true}))
        return false;
    step_end(plan);
    return true;
}

bool step_add(Plan *plan, const Section *section, const Op *op)
{
    PlannedStep *step = step_begin(plan, section, op);
    StepBuilder builder = step_builder(plan);
    builder.has_dtype = section_entry(section, "dtype") != NULL;
    builder.dtype = type_named(section_word(section, "dtype"));
    if (!op->prepare(&builder) || !error_ok(plan->arena->error))
        return false;
    if (can_stand_for_input(plan, &builder))
        return stand_for_input(plan, &builder);
    if (!step_add_own_task(plan, &builder))
        return false;
    if (!builder.has_result) {
        step->used = true;
        step->info = *builder.operands[0].info;
    }
    if (!(builder.has_result ? add_outputs(plan, &builder) : check_resultless(section)))
        return false;
    step_end(plan);
    return true;
}
