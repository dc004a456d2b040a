#include "ops/filter/ghosts.h"

#include "engine/gather.h"
#include "engine/ghosts.h"

/* Roughly, over that of a 3 x 3 filter. */
static double cost_of_cell(const Filter *filter)
{
    if (filter_is_separable(filter))
        return 1 + (filter->y.side + filter->x.side - 2) / 32.0;
    return fmax(1, filter_cells(filter) / 16.0);
}

static int64_t best_depth(const Task *task, const FilterStep *step, int64_t halo)
{
    double row_bytes = (double)ghosts_row_bytes(task->result) * cost_of_cell(&step->filter);
    int64_t passes = ghosts_best_passes(task->result, halo, row_bytes, task->context);
    int64_t run = step->check_every ? least(step->check_every, step->iterations) : step->iterations;
    int64_t depth = least(passes * halo, least(run, passes * halo) * window_radius(step->filter.y));
    return depth > halo ? depth : 0;
}

static bool takes_ghosts(const FilterStep *step)
{
    return step->filter.y.side > 1 && step->filter.z.side == 1 && !step->by_fourier;
}

void ghosts_ask(const Task *task, const FilterStep *step, int steps)
{
    if (task->ranks == 1 || !takes_ghosts(step))
        return;
    int64_t depth = best_depth(task, step, (int64_t)window_radius(step->filter.y) * steps);
    Band *bands[] = {task->result, task->spare, step->source_input ? task->inputs[step->source_input] : task->spare};
    for (int i = 0; i < COUNT_OF(bands); i++)
        bands[i]->wanted_ghost_rows = greatest(bands[i]->wanted_ghost_rows, depth);
}

static int64_t room_of(const Band *band)
{
    return band && band->store == STORE_DEVICE ? band->ghost_rows : 0;
}

int64_t ghosts_depth(const Task *task, const FilterStep *step, int64_t limit)
{
    if (!takes_ghosts(step))
        return 0;
    int64_t depth =
        least(least(room_of(task->result), room_of(task->spare)), limit / 2 / ghosts_row_bytes(task->result));
    return step->source_input ? least(depth, room_of(task->inputs[step->source_input])) : depth;
}

void ghosts_fill_source(const Task *task, const FilterStep *step, int64_t depth)
{
    if (!step->source_input || depth == 0)
        return;
    ghosts_add(task->inputs[step->source_input], task->context, depth, step->filter.y.boundary == BOUNDARY_WRAP);
    gather_finish(task->context);
}
