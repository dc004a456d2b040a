#include "plan/frames.h"

#include "engine/chain.h"

/* The largest band of frames may be this much larger than the largest band of rows. */
#define MOST_IMBALANCE 1.125

static PlannedArray *group_of(PlannedArray *array)
{
    while (array->group != array)
        array = array->group = array->group->group;
    return array;
}

/* Joins the groups of the task's stacks, and returns that group, or NULL if it has none. */
static PlannedArray *join_groups(const Plan *plan, const Task *task)
{
    PlannedArray *joined = NULL;
    for (int i = 0; i < task->input_count + 2; i++) {
        const Band *made = i == task->input_count ? task->result : task->spare;
        const Band *band = i < task->input_count ? task->inputs[i] : made;
        if (!band || band->info.frames <= 1 || band->split.unit)
            continue;
        PlannedArray *group = group_of(plan_array(plan, band));
        joined = group->group = joined ? joined : group;
    }
    return joined;
}

static bool frames_are_balanced(const Band *band)
{
    Rect whole = array_rect(&band->info);
    Split by_frames = {.axis = AXIS_FRAMES, .ranks = band->split.ranks};
    return (double)rect_pixels(split_band(by_frames, whole, 0)) <=
           MOST_IMBALANCE * (double)rect_pixels(split_band(split_by_rows(by_frames.ranks), whole, 0));
}

/* What a rank inflates of an input beyond its own band. */
static double foreign_chunk_bytes(const Band *band)
{
    const Source *source = band_compressed_source(band);
    if (!source)
        return 0;
    Rect owned = band_owned(band, band->split.ranks / 2);
    return (double)grid_touched(source->chunk, owned) * (double)source->chunk_bytes -
           (double)(rect_pixels(owned) * array_pixel_bytes(&band->info));
}

/*
 * The bytes that a rank receives for a group, or inflates in vain. A chain that computes its halos, and so exchanges
 * none, still counts for a little.
 */
static void add_up_costs(const Plan *plan)
{
    for (int i = 0; i < plan->array_count; i++)
        plan->arrays[i]->cost = 0;
    for (int i = 0; i < plan->task_count; i++) {
        const Task *task = plan->tasks[i];
        PlannedArray *group = task->needless ? NULL : join_groups(plan, task);
        if (!group)
            continue;
        bool has_halos = task->chain && task->chain->margin.rows > 0 && task->result->split.axis == AXIS_ROWS;
        group->cost += (double)task->cost.received_bytes + has_halos;
        for (int input = 0; input < task->input_count; input++)
            group->cost += foreign_chunk_bytes(task->inputs[input]);
    }
}

void frames_reset(const Plan *plan)
{
    for (int i = 0; i < plan->array_count; i++) {
        PlannedArray *array = plan->arrays[i];
        if (!array->band.split.unit)
            array->band.split.axis = AXIS_ROWS;
        array->group = array;
        array->needs_row_bands = false;
    }
}

bool frames_try(const Plan *plan)
{
    if (plan->ranks == 1)
        return false;
    for (int i = 0; i < plan->task_count; i++)
        join_groups(plan, plan->tasks[i]);
    for (int i = 0; i < plan->task_count; i++) {
        PlannedArray *group = join_groups(plan, plan->tasks[i]);
        if (group)
            group->needs_row_bands |= plan->tasks[i]->action->needs_row_bands || plan->tasks[i]->loop;
    }
    for (int i = 0; i < plan->array_count; i++)
        group_of(plan->arrays[i])->needs_row_bands |=
            plan->arrays[i]->carried_by || !frames_are_balanced(&plan->arrays[i]->band);
    add_up_costs(plan);
    bool any = false;
    for (int i = 0; i < plan->array_count; i++) {
        PlannedArray *group = group_of(plan->arrays[i]);
        group->cost_by_rows = group->cost;
        if (group->cost > 0 && !group->needs_row_bands) {
            plan->arrays[i]->band.split.axis = AXIS_FRAMES;
            any = true;
        }
    }
    return any;
}

bool frames_undo_losses(const Plan *plan, bool placed)
{
    if (placed)
        add_up_costs(plan);
    bool any = false;
    for (int i = 0; i < plan->array_count; i++) {
        const PlannedArray *group = group_of(plan->arrays[i]);
        Split *split = &plan->arrays[i]->band.split;
        if (split->axis == AXIS_FRAMES && !split->unit && (!placed || group->cost >= group->cost_by_rows)) {
            split->axis = AXIS_ROWS;
            any = true;
        }
    }
    return any;
}
