/* Adding arrays and tasks to the step that is being built. A NULL band stands for a failure, and is passed on. */
#ifndef PLAN_TASKS_H
#define PLAN_TASKS_H

#include "plan/plan.h"

static inline PlannedStep *plan_current_step(const Plan *plan)
{
    return &plan->steps[plan->step_count];
}

/* Appends a zeroed item to one of the plan's lists of pointers. */
void *plan_add_item(Plan *plan, void *list, int *count, size_t bytes);
Band *plan_add_array(Plan *plan, const ArrayInfo *info, Store store);
/* A task without an action is a tile op's. */
bool plan_add_task(Plan *plan, const Task *model);
/* These return `to`, or the converted array. */
Band *plan_add_tile_task(Plan *plan, Task task, Band *from, Band *to);
Band *plan_add_move(Plan *plan, Band *from, Band *to);
Band *plan_add_conversion(Plan *plan, Band *from, Type type);
/* After the move between `band` and `file`. */
void plan_offer_file(const Plan *plan, Band *band, const Band *file);

#endif
