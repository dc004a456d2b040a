/* From steps to tasks. */
#include "plan/plan.h"

#include "engine/chain_task.h"
#include "engine/move.h"
#include "engine/save.h"
#include "formats/png/write.h"
#include "job/ini.h"
#include "plan/inputs.h"
#include "plan/lineage.h"

#include <unistd.h>

/* Appends to one of the plan's lists of pointers. */
static void *add_item(Plan *plan, void *list, int *count, size_t bytes)
{
    void **items = arena_grow(plan->arena, *(void **)list, *count, sizeof *items),
         *item = arena_allocate(plan->arena, bytes);
    if (!items || !item)
        return NULL;
    *(void **)list = (void *)items;
    return items[(*count)++] = item;
}

static Band *add_array(Plan *plan, const ArrayInfo *info, Store store)
{
    PlannedArray *array = add_item(plan, (void *)&plan->arrays, &plan->array_count, sizeof *array);
    if (!array)
        return NULL;
    *array = (PlannedArray){
        .band = {.id = plan->array_count - 1, .info = *info, .split = split_by_rows(plan->ranks), .store = store}};
    return &array->band;
}

static PlannedStep *current_step(const Plan *plan)
{
    return &plan->steps[plan->step_count];
}

/* A task without an action is a tile op's. */
static bool add_task(Plan *plan, const Task *model)
{
    Task *task =
        error_ok(plan->arena->error) ? add_item(plan, (void *)&plan->tasks, &plan->task_count, sizeof *task) : NULL;
    if (!task)
        return false;
    *task = *model;
    task->step = plan->step_count;
    task->runs_in = plan->task_count - 1;
    task->section = current_step(plan)->section;
    task->outcome = &current_step(plan)->outcome;
    task->ranks = plan->ranks;
    for (int i = 0; i < task->input_count; i++)
        plan_array(plan, task->inputs[i])->readers++;
    if (task->action)
        return true;
    assert(task->stage.op && task->result);
    task->action = &CHAIN_ACTION;
    task->stage = task_stage(task, task->stage.op, task->stage.state);
    task->chain = arena_allocate(plan->arena, sizeof *task->chain);
    if (task->chain)
        chain_start(task->chain, &task->stage);
    return task->chain != NULL;
}

/* From here on, a NULL band stands for a failure, and is passed on. */
static Band *add_tile_task(Plan *plan, Task task, Band *from, Band *to)
{
    task.inputs[task.input_count++] = from;
    task.result = to;
    task.streams = true;
    return from && to && add_task(plan, &task) ? to : NULL;
}

static Band *add_move(Plan *plan, Band *from, Band *to)
{
    return add_tile_task(plan, (Task){.stage.op = &COPY_TILES, .loads_or_saves = true}, from, to);
}

/* After the move between `band` and `file`. */
static void offer_file(const Plan *plan, Band *band, const Band *file)
{
    plan_array(plan, band)->file = file;
    plan_array(plan, band)->mover = plan->tasks[plan->task_count - 1];
}

static Band *add_conversion(Plan *plan, Band *from, Type type)
{
    if (!from || from->info.type == type)
        return from;
    ArrayInfo info = from->info;
    info.type = type;
    Task task = {.stage = {.op = &CONVERT_TILES, .clips = conversion_clips(from->info.type, type)}};
    return add_tile_task(plan, task, from, add_array(plan, &info, STORE_DEVICE));
}

static Band *add_unstacking(Plan *plan, Band *from)
{
    ArrayInfo info = from->info;
    info.layout = LAYOUT_MATRIX;
    info.columns *= info.rows;
    info.rows = info.frames;
    info.frames = 1;
    return add_tile_task(plan, (Task){.stage.op = &UNSTACK_TILES}, from, add_array(plan, &info, STORE_DEVICE));
}

static Band *find_step(Plan *plan, const StepBuilder *builder, const char *key, const char *name)
{
    const Section *section = builder->section;
    for (PlannedStep *step = plan->steps; step->section; step++) {
        if (!text_same(step->section->name, name))
            continue;
        step->used = true;
        step->last_reader = plan->step_count;
        current_step(plan)->reads[current_step(plan)->read_count++] = (int)(step - plan->steps);
        if (!step->result)
            section_refuse(section, key, "[%s] reads [%s], which %s", section->name, step->section->name,
                           step < current_step(plan) ? "has no result" : "has not run by then; steps run in order");
        return step->result;
    }
    if (access(name, F_OK) == 0)
        return NULL;
    Guess guess = {.word = name};
    for (const PlannedStep *step = plan->steps; step->section && step < current_step(plan); step++)
        guess_consider(&guess, step->section->name);
    section_refuse(section, key, "'%.80s' in [%s] is neither an earlier step nor a file%s", name, section->name,
                   guess_hint(&guess).text);
    return NULL;
}

static Band *find_array(StepBuilder *builder, const char *key, const char *name, ReadOptions options)
{
    Plan *plan = builder->planner;
    Error *error = plan->arena->error;
    Band *band = ini_is_name(name) ? find_step(plan, builder, key, name) : NULL;
    Source *source =
        band || !error_ok(error) ? NULL : add_item(plan, (void *)&plan->sources, &plan->source_count, sizeof *source);
    if (!source)
        return band;
    *source = (Source){.name = array_name_parse(name, plan->arena), .options = options, .arena = plan->arena};
    if (!inputs_admit(plan, source, section_entry(builder->section, key)))
        return NULL;
    current_step(plan)->corrected |= source->corrected;
    band = add_array(plan, &source->info, STORE_INPUT);
    if (band)
        band->source = source;
    return band;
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
        band = add_move(plan, band, add_array(plan, &band->info, STORE_DEVICE));
        /* Scratch is quicker to read again than a file that must be decoded. */
        if (band && !sequential && (!decoded || streams))
            offer_file(plan, band, operand->band);
    }
    return add_conversion(plan, band, operand->type);
}

static bool add_png(Plan *plan, Band *band, Output *output)
{
    const Section *section = current_step(plan)->section;
    const ArrayInfo *info = &band->info;
    bool fits = info->type == TYPE_UINT8 || info->type == TYPE_UINT16;
    if (!fits && !info->png)
        return section_refuse(
            section, "output",
            "%s cannot hold [%s], which is %s; set dtype = uint8 or uint16, or draw it with op = render", output->label,
            section->name, type_name(info->type));
    if (info->frames != 1)
        return section_refuse(section, "output",
                              "%s cannot hold [%s], a stack of %lld; take one frame with op = copy, or write HDF5",
                              output->label, section->name, (long long)info->frames);
    if (info->rows < 1 || info->columns < 1 || info->rows > INT32_MAX ||
        info->columns * info->channels > PNG_LONGEST_ROW_BYTES / 2)
        return section_refuse(section, "output", "%s cannot hold [%s], which is %s; write HDF5", output->label,
                              section->name, array_shape_label(info).text);
    output->dataset.info.type = fits ? info->type : info->png->type;
    Task task = {.inputs = {add_conversion(plan, band, output->dataset.info.type)}, .input_count = 1};
    int level = section_entry(section, "compress") ? output->dataset.level : PNG_FAST_LEVEL;
    return task_save_png(&task, &output->region, level, plan->arena) && add_task(plan, &task);
}

static void add_dataset(Plan *plan, Band *band, Output *output)
{
    /* HDF5 has no chunks for a single number or an empty array. */
    if (band->info.layout == LAYOUT_SCALAR || array_bytes(&band->info) == 0)
        output->dataset.level = 0;
    if (output->dataset.level > 0) {
        Task task = {.inputs = {band}, .input_count = 1};
        output->dataset.chunk = hdf5_choose_chunk(&band->info);
        if (task_save_chunks(&task, &output->dataset, plan->arena))
            add_task(plan, &task);
        return;
    }
    Band *file = add_move(plan, band, add_array(plan, &band->info, STORE_OUTPUT));
    if (!file)
        return;
    file->file = &output->region;
    offer_file(plan, band, file);
    current_step(plan)->file = file;
}

static bool add_outputs(Plan *plan, PlannedStep *step)
{
    const Entry *entry = section_entry(step->section, "output");
    int level = (int)section_integer(step->section, "compress", 0, 9);
    for (int i = 0; entry && i < entry->item_count; i++) {
        Output *output = outputs_add(&plan->outputs, entry, i, step->section->name);
        if (!output)
            return false;
        output->step_index = plan->step_count;
        output->dataset.info = step->info;
        output->dataset.level = level;
        output->dataset.label = output->label;
        if (output->file->format == FORMAT_PNG)
            add_png(plan, step->result, output);
        else
            add_dataset(plan, step->result, output);
        step->used = step->written = true;
    }
    return error_ok(plan->arena->error);
}

static bool add_own_task(Plan *plan, const Task *task)
{
    current_step(plan)->own_task = current_step(plan)->made_task = plan->task_count;
    return add_task(plan, task);
}

static bool add_step(Plan *plan, PlannedStep *step)
{
    const Section *section = step->section;
    StepBuilder builder = {
        .section = section, .arena = plan->arena, .log = plan->log, .find = find_array, .planner = plan};
    builder.task.outcome = &step->outcome;
    builder.has_dtype = section_entry(section, "dtype") != NULL;
    builder.dtype = type_named(section_word(section, "dtype"));
    if (!step->op->prepare(&builder) || !error_ok(plan->arena->error))
        return false;

    step->corrected |= builder.corrected;
    Task *task = &builder.task;
    for (; task->input_count < builder.operand_count; task->input_count++)
        task->inputs[task->input_count] = add_operand(plan, &builder, task->input_count);
    if (!builder.has_result) {
        step->used = true;
        step->info = *builder.operands[0].info;
        for (const Key *key = STEP_KEYS; key->name; key++)
            if (!key->required && section_entry(section, key->name))
                return section_refuse(section, key->name, "[%s] has no result, so it takes no %s", section->name,
                                      key->name);
        return add_own_task(plan, task);
    }
    task->result = add_array(plan, &builder.result, STORE_DEVICE);
    ArrayInfo spare = builder.result;
    spare.type = builder.wide_spare ? TYPE_FLOAT64 : spare.type;
    task->spare = builder.wants_spare ? add_array(plan, &spare, STORE_DEVICE) : NULL;
    if (!add_own_task(plan, task))
        return false;
    Band *made = builder.unstacks ? add_unstacking(plan, task->result) : task->result;
    step->result = add_conversion(plan, made, builder.has_dtype ? builder.dtype : builder.result.type);
    if (!step->result)
        return false;
    step->info = step->result->info;
    step->made_task = plan->task_count - 1;
    return add_outputs(plan, step);
}

bool plan_build(Plan *plan, const Job *job)
{
    Arena *arena = plan->arena;
    if (job->step_count == 0)
        return error_set(arena->error, STATUS_REFUSED, "%s: the job has no steps; each is a [name] with an op",
                         job->settings.origin);
    plan->outputs =
        (Outputs){.record.job = job_describe(job, arena), .describe = lineage_describe, .plan = plan, .arena = arena};
    plan->steps = arena_allocate(arena, (job->step_count + 1) * sizeof *plan->steps); /* ends with an empty one */
    if (!plan->steps)
        return false;
    for (int i = 0; i < job->step_count; i++)
        plan->steps[i] =
            (PlannedStep){.section = &job->steps[i].section, .op = OPS[job->steps[i].op], .last_reader = i};
    for (; plan->step_count < job->step_count; plan->step_count++) {
        PlannedStep *step = current_step(plan);
        step->first_task = plan->task_count;
        step->first_source = plan->source_count;
        if (!add_step(plan, step))
            return false;
        step->end_source = plan->source_count;
        step->end_task = plan->task_count;
    }
    if (!outputs_check(&plan->outputs, plan->sources, plan->source_count))
        return false;
    for (const PlannedStep *step = plan->steps; step->section; step++)
        if (!step->used)
            log_warning(plan->log, "%s: [%s] is neither used nor written; give it an output", step->section->origin,
                        step->section->name);
    return true;
}
