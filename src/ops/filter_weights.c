/* A filter's weights are worked out once, on the host, so that every back end and rank uses the same bits. */
#include "ops/filter.h"

#include <stdlib.h>

int64_t filter_weight_bytes(const FilterStep *step)
{
    return step->filter.kind == FILTER_STENCIL ? round_up(filter_cells(&step->filter) * (int64_t)sizeof(Tap), 256) : 0;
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

void filter_load_weights(Task *task, FilterStep *step, void *memory)
{
    if (step->filter.kind != FILTER_STENCIL)
        return;
    const Band *band = step->weights ? NULL : task->inputs[step->weights_input];
    void *fetched = band ? task_fetch_whole(task, band) : NULL;
    Tap *taps = host_allocate(filter_weight_bytes(step), task->context->error);
    if (taps && (fetched || step->weights)) {
        make_taps(task, step, fetched ? fetched : step->weights, band ? band->info.type : TYPE_FLOAT64, taps);
        task_upload(task, memory, taps, step->filter.tap_count * (int64_t)sizeof *taps);
        step->filter.taps = memory;
    }
    free(taps);
    free(fetched);
}
