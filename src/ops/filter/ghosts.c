#include "ops/filter/ghosts.h"

#include "engine/gather.h"

/* What a pass of a 3 x 3 filter gets through in the time that an exchange takes, however small. */
#define GPU_EXCHANGE_BYTES (256 * MIB)
#define THREAD_EXCHANGE_BYTES (128 * KIB)
/* So a band and its halos are shorter than the array, even where they wrap. */
enum { HALOS_IN_BAND = 3 };

static int64_t row_bytes(const Task *task)
{
    const ArrayInfo *info = &task->result->info;
    return greatest(info->frames * info->columns * array_pixel_bytes(info), 1);
}

/* Roughly, over that of a 3 x 3 filter. */
static double cost_of_cell(const Filter *filter)
{
    if (filter_is_box(filter) || filter->kind == FILTER_GAUSSIAN)
        return 1 + (filter->radius_y + filter->radius_x) / 16.0;
    return fmax(1, filter_cells(filter) / 16.0);
}

/*
 * With an exchange every p passes, a pass costs 1/p of one and computes about p halos in vain. The sum is least where
 * the two are equal.
 */
static int64_t best_depth(const Task *task, const FilterStep *step, int64_t halo)
{
    const Context *context = task->context;
    double exchange =
        (double)(device_is_gpu(context->device) ? GPU_EXCHANGE_BYTES : THREAD_EXCHANGE_BYTES * context->most_threads);
    int64_t passes = (int64_t)sqrt(exchange / ((double)halo * (double)row_bytes(task) * cost_of_cell(&step->filter)));
    int64_t run = step->check_every ? least(step->check_every, step->iterations) : step->iterations;
    passes = least(passes, task->result->info.rows / task->ranks / HALOS_IN_BAND / halo);
    int64_t depth = least(passes * halo, least(run, passes * halo) * step->filter.radius_y);
    return depth > halo ? depth : 0;
}

void ghosts_ask(const Task *task, const FilterStep *step, int steps)
{
    if (task->ranks == 1 || step->filter.radius_y == 0)
        return;
    int64_t depth = best_depth(task, step, (int64_t)step->filter.radius_y * steps);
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
    int64_t depth = least(least(room_of(task->result), room_of(task->spare)), limit / 2 / row_bytes(task));
    return step->source_input ? least(depth, room_of(task->inputs[step->source_input])) : depth;
}

void ghosts_fill_source(const Task *task, const FilterStep *step, int64_t depth)
{
    if (!step->source_input || depth == 0)
        return;
    Context *context = task->context;
    const Band *source = task->inputs[step->source_input];
    for (int below = 0; below < 2; below++) {
        for (int rank = 0; rank < task->ranks; rank++) {
            Rect owned = band_owned(source, rank);
            int64_t first = below ? owned.row + owned.rows : owned.row - depth;
            Rect ghosts = rect_with_rows(owned, first, first + depth);
            context->wants[rank] =
                step->filter.boundary_y == BOUNDARY_WRAP ? ghosts : rect_intersect(ghosts, array_rect(&source->info));
        }
        View to = view_part(&source->view, context->wants[context->team->rank]);
        gather_add(source, context, context->wants, &to);
    }
    gather_finish(context);
}
