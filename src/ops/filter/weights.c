/* A filter's weights are worked out once, on the host, so that every back end and rank uses the same bits. */
#include "engine/gather.h"
#include "ops/filter/pass.h"

#include <stdlib.h>

int64_t filter_weight_bytes(const Stage *stage)
{
    const Filter *filter = &((const FilterStep *)stage->state)->filter;
    if (filter->kind == FILTER_GAUSSIAN)
        return 2 * (filter->radius_y + filter->radius_x + 1) * (int64_t)sizeof(double);
    return filter->kind == FILTER_STENCIL ? filter_cells(filter) * (int64_t)sizeof(Tap) : 0;
}

static void make_taps(const Stage *stage, const void *weights, Type stored, Tap *taps, Error *error)
{
    FilterStep *step = stage->state;
    Filter *filter = &step->filter;
    Type type = stage->result->info.type;
    filter->tap_count = 0;
    for (int i = 0; i < filter_cells(filter); i++) {
        Tap tap = filter_tap(step, type, i, element_load(weights, stored, i));
        if (!isfinite(tap.weight))
            error_set(error, STATUS_FAILED, "the weight at [%d, %d] is not a finite %s", tap.row, tap.column,
                      type_name(type));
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

static void make_bells(const Stage *stage, void *weights)
{
    const FilterStep *step = stage->state;
    Type type = step->alpha == ALPHA_WEIGHS_COLOUR ? TYPE_FLOAT64 : type_as_float(stage->result->info.type);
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

void filter_make_weights(const Stage *stage, Context *context, void *weights)
{
    FilterStep *step = stage->state;
    if (step->filter.kind == FILTER_GAUSSIAN) {
        make_bells(stage, weights);
        /* Nodes with different C libraries may differ in the last bit of exp. */
        team_broadcast(context->team, 0, weights, filter_weight_bytes(stage));
    } else if (step->weights_input) {
        const Band *band = stage->inputs[step->weights_input];
        void *fetched = band_fetch_whole(band, context);
        if (fetched)
            make_taps(stage, fetched, band->info.type, weights, context->error);
        free(fetched);
    } else if (step->filter.kind == FILTER_STENCIL) {
        make_taps(stage, step->weights, TYPE_FLOAT64, weights, context->error);
    }
}
