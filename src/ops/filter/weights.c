/* A filter's weights are worked out once, on the host, so that every back end and rank uses the same bits. */
#include "ops/filter/filter.h"

#include <stdlib.h>

int64_t filter_weight_bytes(const FilterStep *step)
{
    const Filter *filter = &step->filter;
    if (filter->kind == FILTER_GAUSSIAN)
        return round_up(2 * (filter->radius_y + filter->radius_x + 1) * (int64_t)sizeof(double), 256);
    return filter->kind == FILTER_STENCIL ? round_up(filter_cells(filter) * (int64_t)sizeof(Tap), 256) : 0;
}

static void make_taps(const Task *task, FilterStep *step, const void *weights, Type stored, Tap *taps)
{
    Filter *filter = &step->filter;
    int width = 2 * filter->radius_x + 1;
    filter->tap_count = 0;
    for (int i = 0; i < filter_cells(filter); i++) {
        Tap tap = {i / width, i % width,
                   real_round(task->result->info.type, element_load(weights, stored, i) / step->divisor)};
        if (!isfinite(tap.weight))
            error_set(task->context->error, STATUS_FAILED, "the weight at [%d, %d] is not a finite %s", tap.row,
                      tap.column, type_name(task->result->info.type));
        if (tap.weight != 0)
            taps[filter->tap_count++] = tap;
        if (filter_is_3x3(filter))
            filter->weights[tap.row][tap.column] = tap.weight;
    }
}

static double bell(int distance, double sigma)
{
    return distance == 0 ? 1 : exp(-0.5 * (distance / sigma) * (distance / sigma));
}

static void make_bells(const Task *task, const FilterStep *step, void *weights)
{
    Type type = step->alpha == ALPHA_WEIGHS_COLOUR ? TYPE_FLOAT64 : type_as_float(task->result->info.type);
    int64_t count = 0;
    for (int axis = 0; axis < 2; axis++) {
        int radius = axis == 0 ? step->filter.radius_y : step->filter.radius_x;
        double sum = 0;
        for (int i = -radius; i <= radius; i++)
            sum += bell(i, step->sigmas[axis]);
        for (int i = -radius; i <= radius; i++)
            element_store(weights, type, count++, bell(i, step->sigmas[axis]) / sum);
    }
}

void filter_load_weights(Task *task, FilterStep *step, void *memory)
{
    Context *context = task->context;
    int64_t bytes = filter_weight_bytes(step);
    if (bytes == 0)
        return;
    const Band *band = step->weights_input ? task->inputs[step->weights_input] : NULL;
    void *fetched = band ? task_fetch_whole(task, band) : NULL;
    step->host_weights = host_allocate(bytes, context->error);
    step->filter.taps = step->filter.line_weights = memory;
    if (team_agree(context->team, context->error)) {
        if (step->filter.kind == FILTER_GAUSSIAN) {
            make_bells(task, step, step->host_weights);
            /* Nodes with different C libraries may differ in the last bit of exp. */
            team_broadcast(context->team, 0, step->host_weights, bytes);
        } else {
            make_taps(task, step, band ? fetched : step->weights, band ? band->info.type : TYPE_FLOAT64,
                      step->host_weights);
        }
        task_upload(task, memory, step->host_weights, bytes);
    }
    free(fetched);
}
