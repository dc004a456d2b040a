/* Kernels that treat each element on its own. */
#include "cpu/kernels/common.h"

static char *stretch_data(const View *view, Stretch at)
{
    return view_row(view, at.frame, at.row) + at.first * type_size(view->type);
}

void KERNEL(generate)(Device *device, const Pattern *pattern, const View *to, uint64_t *clipped)
{
    int64_t count = 0;
#pragma omp parallel for num_threads(threads_for(device, to)) reduction(+ : count)
    for (int64_t index = 0; index < stretch_count(to); index++) {
        Stretch at = stretch_at(to, index);
        double values[STRETCH];
        const Pattern own = *pattern;
        const View view = *to;
        if (own.kind == PATTERN_NORMAL) /* the slow one gets a loop that can be vectorised */
            for (int64_t i = at.first; i < at.end; i++)
                values[i - at.first] = pattern_at(&own, &view, at.frame, at.row, i);
        else
            for (int64_t i = at.first; i < at.end; i++)
                values[i - at.first] = pattern_at(pattern, to, at.frame, at.row, i);
        count += KERNEL(store_lanes)(stretch_data(to, at), to->type, values, LANE_DOUBLE, at.end - at.first);
    }
    if (count > 0)
        *clipped += count;
}

void KERNEL(convert)(Device *device, const View *to, const View *from, uint64_t *clipped)
{
    int64_t count = 0;
#pragma omp parallel for num_threads(threads_for(device, to)) reduction(+ : count)
    for (int64_t index = 0; index < stretch_count(to); index++) {
        Stretch at = stretch_at(to, index);
        double values[STRETCH];
        KERNEL(load_lanes)(values, LANE_DOUBLE, stretch_data(from, at), from->type, at.end - at.first);
        count += KERNEL(store_lanes)(stretch_data(to, at), to->type, values, LANE_DOUBLE, at.end - at.first);
    }
    if (count > 0)
        *clipped += count;
}

void KERNEL(compare)(Device *device, const Comparison *comparison)
{
#pragma omp parallel num_threads(threads_for(device, &comparison->a))
    {
        Difference own = {0};
#pragma omp for
        for (int64_t index = 0; index < stretch_count(&comparison->a); index++) {
            Stretch at = stretch_at(&comparison->a, index);
            for (int64_t i = at.first; i < at.end; i++)
                difference_add(&own, comparison, at.frame, at.row, i);
        }
        difference_merge(&comparison->slots[omp_get_thread_num()], &own);
    }
}

void KERNEL(fold)(Device *device, const Fold *fold)
{
#pragma omp parallel for num_threads(threads_for(device, &fold->parts))
    for (int64_t index = 0; index < stretch_count(&fold->total); index++) {
        Stretch at = stretch_at(&fold->total, index);
        for (int64_t i = at.first; i < at.end; i++)
            fold_point(fold, at.row, i);
    }
}

void KERNEL(scale)(Device *device, const Scaling *scaling)
{
#pragma omp parallel for num_threads(threads_for(device, &scaling->output))
    for (int64_t index = 0; index < stretch_count(&scaling->output); index++) {
        Stretch at = stretch_at(&scaling->output, index);
        for (int64_t i = at.first; i < at.end; i++)
            scaling_point(scaling, at.frame, at.row, i);
    }
}

/* The pixels of a stretch, which never cuts one. */
#define EACH_PIXEL(device, view, point, work)                                                                          \
    _Pragma("omp parallel for num_threads(device->threads)") for (int64_t index = 0; index < stretch_count(view);      \
                                                                  index++)                                             \
    {                                                                                                                  \
        Stretch at = stretch_at(view, index);                                                                          \
        for (int64_t x = at.first / (view)->channels; x < at.end / (view)->channels; x++)                              \
            point(work, at.frame, at.row, x);                                                                          \
    }

static void divide_by_shares(const Device *device, const Weighing *work)
{
    const View *output = &work->filter.output;
#pragma omp parallel for num_threads(threads_for(device, output))
    for (int64_t index = 0; index < stretch_count(output); index++) {
        Stretch at = stretch_at(output, index);
        const void *values = view_row(&work->values, at.frame, at.row),
                   *shares = view_row(&work->shares, at.frame, at.row);
        void *out = view_row(output, at.frame, at.row);
        if (output->type == TYPE_FLOAT32)
            for (int64_t i = at.first; i < at.end; i++)
                ((float *)out)[i] = ((const float *)values)[i] / ((const float *)shares)[i];
        else
            for (int64_t i = at.first; i < at.end; i++)
                ((double *)out)[i] = ((const double *)values)[i] / ((const double *)shares)[i];
    }
}

void KERNEL(weigh)(Device *device, const Weighing *work)
{
    if (weighing_only_divides(work)) {
        divide_by_shares(device, work);
        return;
    }
    EACH_PIXEL(device, weighing_target(work), weighing_point, work)
}

void KERNEL(paint)(Device *device, const Painting *painting)
{
    EACH_PIXEL(device, &painting->output, painting_point, painting)
}

void KERNEL(histogram)(Device *device, const Histogram *histogram)
{
    const View *values = &histogram->values;
    int64_t stretches = stretch_count(values) / values->rect.frames;
    for (int64_t frame = 0; frame < values->rect.frames; frame++) {
        Search *search = &histogram->searches[frame];
        int64_t *counts = &search->counts[0][0];
#pragma omp parallel for num_threads(device->threads) if (stretches > 64) reduction(+ : counts[:SOUGHT * DIGITS])
        for (int64_t index = frame * stretches; index < (frame + 1) * stretches; index++) {
            Stretch at = stretch_at(values, index);
            for (int64_t i = at.first; i < at.end; i++) {
                int place = histogram_place(histogram, search->prefixes, view_row(values, frame, at.row), i);
                if (place >= 0)
                    counts[place]++;
            }
        }
    }
}
