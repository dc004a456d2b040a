/* verify for filters: a row of a pass, worked out one element and one iteration at a time. */
#include "kernels/alpha.h"
#include "kernels/filter_point.h"
#include "ops/filter/pass.h"

#define MOST_READS INT64_C(20000000) /* in one row; with a large window, only some of its pixels are checked */

static int64_t pixel_stride(const Filter *filter)
{
    return filter->steps > 1 ? 1 : 1 + filter_cells(filter) * view_samples(&filter->output) / MOST_READS;
}

static void compute_points(const Filter *filter, int threads)
{
    const View *output = &filter->output;
    int64_t stride = pixel_stride(filter);
    for (int64_t row = 0; row < output->rect.rows; row++)
#pragma omp parallel for num_threads(threads)
        for (int64_t x = 0; x < output->rect.columns; x += stride)
            for (int c = 0; c < output->channels; c++)
                filter_point(filter, 0, row, x * output->channels + c);
}

static void alpha_points(const AlphaWork *work, int64_t stride)
{
    for (int64_t row = 0; row < alpha_target(work)->rect.rows; row++)
        for (int64_t x = 0; x < alpha_target(work)->rect.columns; x += stride)
            alpha_point(work, 0, row, x);
}

/* Each iteration but the last fills the rows that the later ones still need. */
static void compute_iterations(Filter filter, char *memory, int threads)
{
    const View input = filter.input, output = filter.output;
    for (int left = filter.steps - 1; left > 0; left--) {
        int64_t halo = (int64_t)left * filter.radius_y;
        Rect needed = rect_with_rows(output.rect, output.rect.row - halo, output.rect.row + 1 + halo);
        bool whole = input.rect.rows == filter.height;
        filter.output = view_dense(memory + left % 2 * input.frame_stride, input.type, input.channels,
                                   whole ? input.rect : rect_intersect(needed, input.rect));
        compute_points(&filter, threads);
        filter.input = filter.output;
    }
    filter.output = output;
    compute_points(&filter, threads);
}

void filter_reference(const Stage *stage, const TileWork *work)
{
    const FilterStep *step = stage->state;
    int threads = work->device->threads;
    FilterViews views = filter_views(step, work);
    const Filter *filter = &views.filter;
    if (views.narrow)
        view_copy(&views.kept, &work->output, 1);
    if (step->alpha == ALPHA_WEIGHS_COLOUR) {
        alpha_points(&(AlphaWork){ALPHA_WEIGH, *filter, views.weighed.input}, 1);
        compute_points(&views.weighed, threads);
        alpha_points(&(AlphaWork){ALPHA_UNWEIGH, *filter, views.weighed.output}, pixel_stride(filter));
    } else {
        compute_iterations(*filter, work->scratch + views.bytes, threads);
    }
    if (step->alpha == ALPHA_PASSES_THROUGH)
        alpha_points(&(AlphaWork){ALPHA_RESTORE, *filter}, 1);
    if (views.narrow)
        view_copy(&work->output, &views.kept, 1);
}
