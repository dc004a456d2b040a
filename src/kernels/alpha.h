/* What is done around a filter for an image whose last channel is opacity. */
#ifndef KERNELS_ALPHA_H
#define KERNELS_ALPHA_H

#include "kernels/filter.h"

typedef enum AlphaStage {
    ALPHA_WEIGH,   /* `weighed` becomes the filter's input with its colours times alpha */
    ALPHA_UNWEIGH, /* the filter's output comes from `weighed`, which holds the windows' sums of that */
    ALPHA_RESTORE, /* the filter's output gets its input's alpha back */
} AlphaStage;

typedef struct AlphaWork {
    AlphaStage stage;
    Filter filter; /* as the job describes it */
    View weighed;  /* float64, in which the sums of integers are exact */
} AlphaWork;

/* A pixel of fill values f has the weighed colour f f. With alpha also scaled by f, one fill value serves both. */
SHARED double alpha_scale(const Filter *filter)
{
    return filter->fill != 0 && isfinite(filter->fill) ? filter->fill : 1;
}

/* The view whose pixels the stage visits. */
SHARED const View *alpha_target(const AlphaWork *work)
{
    return work->stage == ALPHA_WEIGH ? &work->weighed : &work->filter.output;
}

SHARED void alpha_point(const AlphaWork *work, int64_t frame, int64_t row, int64_t column)
{
    const Filter *filter = &work->filter;
    const View *target = alpha_target(work);
    Type type = filter->input.type;
    int64_t y = target->rect.row + row, first = column * target->channels, last = first + target->channels - 1;
    const char *in = view_row(&filter->input, frame, filter_input_row(filter, y));
    char *out = view_row(target, frame, row);
    if (work->stage == ALPHA_WEIGH) {
        for (int64_t i = first; i <= last; i++)
            ((double *)out)[i] =
                (i < last ? element_load(in, type, i) : alpha_scale(filter)) * element_load(in, type, last);
    } else if (work->stage == ALPHA_RESTORE || filter_keeps(filter, y, column)) {
        for (int64_t i = work->stage == ALPHA_RESTORE ? last : first; i <= last; i++)
            element_store(out, type, i, element_load(in, type, i));
    } else {
        const double *sums = (const double *)view_row(&work->weighed, frame, row);
        double alpha = sums[last] / alpha_scale(filter), cells = filter->kind == FILTER_MEAN ? filter_cells(filter) : 1;
        for (int64_t i = first; i <= last; i++) {
            double colour = alpha == 0 ? 0 : sums[i] / alpha, value = i == last ? alpha / cells : colour;
            element_store(out, type, i, filter->round_down && !type_is_float(type) ? floor(value) : value);
        }
    }
}

#endif
