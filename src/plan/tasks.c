#include "plan/tasks.h"

#include "engine/chain_task.h"
#include "engine/move.h"

void *plan_add_item(Plan *plan, void *list, int *count, size_t bytes)
{
    void **items = arena_grow(plan->arena, *(void **)list, *count, sizeof *items),
         *item = arena_allocate(plan->arena, bytes);
    if (!items || !item)
        return NULL;
    *(void **)list = (void *)items;
    return items[(*count)++] = item;
}

Band *plan_add_array(Plan *plan, const ArrayInfo *info, Store store)
{
    PlannedArray *array = plan_add_item(plan, (void *)&plan->arrays, &plan->array_count, sizeof *array);
    if (!array)
        return NULL;
    *array = (PlannedArray){
        .band = {.id = plan->array_count - 1, .info = *info, .split = split_by_rows(plan->ranks), .store = store}};
    return &array->band;
}

bool plan_add_task(Plan *plan, const Task *model)
{
    Task *task = error_ok(plan->arena->error)
                     ? plan_add_item(plan, (void *)&plan->tasks, &plan->task_count, sizeof *task)
                     : NULL;
    if (!task)
        return false;
    *task = *model;
    task->step = plan->step_count;
    task->runs_in = plan->task_count - 1;
    task->section = plan_current_step(plan)->section;
    task->outcome = &plan_current_step(plan)->outcome;
    task->ranks = plan->ranks;
    task->runs = 1;
    task->loop = plan->open_loop;
    task->varies |= task->stage.iteration != NULL;
    for (int i = 0; i < task->input_count; i++) {
        plan_array(plan, task->inputs[i])->readers++;
        task->varies |= task->loop && task->inputs[i]->varies_in == task->loop;
    }
    if (task->result && task->varies)
        task->result->varies_in = task->loop;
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

Band *plan_add_tile_task(Plan *plan, Task task, Band *from, Band *to)
{
    task.inputs[task.input_count++] = from;
    task.result = to;
    task.streams = true;
    return from && to && plan_add_task(plan, &task) ? to : NULL;
}

Band *plan_add_move(Plan *plan, Band *from, Band *to)
{
    return plan_add_tile_task(plan, (Task){.stage.op = &COPY_TILES, .loads_or_saves = true}, from, to);
}

void plan_offer_file(const Plan *plan, Band *band, const Band *file)
{
    plan_array(plan, band)->file = file;
    plan_array(plan, band)->mover = plan->tasks[plan->task_count - 1];
}

Band *plan_add_conversion(Plan *plan, Band *from, Type type)
{
    if (!from || from->info.type == type)
        return from;
    ArrayInfo info = from->info;
    info.type = type;
    Task task = {.stage = {.op = &CONVERT_TILES, .clips = conversion_clips(from->info.type, type)}};
    return plan_add_tile_task(plan, task, from, plan_add_array(plan, &info, STORE_DEVICE));
}
