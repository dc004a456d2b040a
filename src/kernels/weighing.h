/* What is done to each pixel before and after a filter whose cells do not all count alike: for alpha, or for NaN. */
#ifndef KERNELS_WEIGHING_H
#define KERNELS_WEIGHING_H

#include "kernels/filter.h"

typedef enum AlphaRule { ALPHA_AS_CHANNEL, ALPHA_WEIGHS_COLOUR, ALPHA_PASSES_THROUGH } AlphaRule;

typedef enum WeighingStage {
    WEIGHING_BEFORE,  /* makes `values` of the filter's input */
    WEIGHING_AFTER,   /* makes the filter's output of the windows' sums of those, and of their `shares` */
    WEIGHING_RESTORE, /* gives the output its kept cells back, and alpha if that passes through */
} WeighingStage;

typedef struct Weighing {
    WeighingStage stage;
    Filter filter; /* as the job describes it */
    AlphaRule alpha;
    View values; /* times alpha, in a float type in which the sums of integers are exact */
    View shares; /* only where NaN is omitted */
} Weighing;

/* A pixel of fill values f has the weighed colour f f. With alpha also scaled by f, one fill value serves both. */
SHARED double alpha_scale(const Filter *filter)
{
    return filter->fill != 0 && isfinite(filter->fill) ? filter->fill : 1;
}

/* The view whose pixels the stage visits. */
SHARED const View *weighing_target(const Weighing *work)
{
    return work->stage == WEIGHING_BEFORE ? &work->values : &work->filter.output;
}

/* A NaN in any channel omits the whole pixel. */
SHARED void weigh_by_alpha(const Weighing *work, int64_t frame, int64_t row, int64_t first, int64_t last)
{
    const Filter *filter = &work->filter;
    const char *in = view_row(&filter->input, frame, row);
    double alpha = element_load(in, filter->input.type, last);
    for (int64_t i = first; i < last && filter->omits_nan; i++)
        alpha = isnan(element_load(in, filter->input.type, i)) ? NAN : alpha;
    for (int64_t i = first; i <= last; i++)
        ((double *)view_row(&work->values, frame, row))[i] =
            (i < last ? element_load(in, filter->input.type, i) : alpha_scale(filter)) * alpha;
}

SHARED void weigh_before(const Weighing *work, int64_t frame, int64_t row, int64_t first, int64_t last)
{
    const View *input = &work->filter.input;
    if (work->alpha == ALPHA_WEIGHS_COLOUR)
        weigh_by_alpha(work, frame, row, first, last);
    else
        for (int64_t i = first; i <= last; i++)
            element_store(view_row(&work->values, frame, row), work->values.type, i,
                          element_load(view_row(input, frame, row), input->type, i));
}

SHARED void weigh_after(const Weighing *work, int64_t frame, int64_t row, int64_t first, int64_t last)
{
    const Filter *filter = &work->filter;
    Type type = work->values.type;
    const char *sums = view_row(&work->values, frame, row);
    for (int64_t i = first; i <= last; i++) {
        double whole = filter->kind == FILTER_MEAN ? filter->divisor : 1, value = element_load(sums, type, i);
        if (filter->omits_nan)
            whole = element_load(view_row(&work->shares, frame, row), type, i);
        if (work->alpha == ALPHA_WEIGHS_COLOUR && whole != 0) {
            double alpha = element_load(sums, type, last) / alpha_scale(filter);
            value = i == last ? alpha / whole : alpha == 0 ? 0 : value / alpha;
        } else {
            value /= whole;
        }
        element_store(view_row(&filter->output, frame, row), filter->output.type, i,
                      filter->round_down && !type_is_float(filter->output.type) ? floor(value) : value);
    }
}

/* Whether the stage only divides `values` by `shares`, in the output's type. */
SHARED bool weighing_only_divides(const Weighing *work)
{
    return work->stage == WEIGHING_AFTER && work->alpha != ALPHA_WEIGHS_COLOUR && work->filter.omits_nan;
}

SHARED void weighing_point(const Weighing *work, int64_t frame, int64_t row, int64_t column)
{
    const Filter *filter = &work->filter;
    const View *output = &filter->output;
    int64_t first = column * output->channels, last = first + output->channels - 1;
    if (work->stage == WEIGHING_BEFORE) {
        weigh_before(work, frame, row, first, last);
    } else if (work->stage == WEIGHING_AFTER) {
        weigh_after(work, frame, row, first, last);
    } else {
        int64_t z = output->rect.frame + frame, y = output->rect.row + row;
        if (!filter_keeps_frame(filter, z) && !filter_keeps(filter, y, column))
            first = work->alpha == ALPHA_PASSES_THROUGH ? last : last + 1;
        for (int64_t i = first; i <= last; i++)
            element_store(view_row(output, frame, row), output->type, i,
                          element_load(filter_input_line(filter, z, y), output->type, i));
    }
}

#endif
