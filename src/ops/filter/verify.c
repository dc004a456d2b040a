#include "ops/filter/verify.h"

#include <float.h>

#define MOST_READS INT64_C(20000000) /* in one row */

int64_t reference_stride(const Filter *filter)
{
    return filter->steps > 1 ? 1 : 1 + filter_cells(filter) * view_samples(&filter->input) / MOST_READS;
}

/* Iterations alternate between two copies of the input. */
int64_t reference_scratch(const Filter *filter)
{
    return filter->steps > 1 ? 2 * filter->input.frame_stride : 0;
}

static void compute_points(const Filter *filter, int64_t stride, int threads)
{
    const View *output = &filter->output;
#pragma omp parallel for collapse(2) num_threads(threads)
    for (int64_t line = 0; line < output->rect.frames * output->rect.rows; line++)
        for (int64_t x = 0; x < output->rect.columns; x += stride)
            for (int c = 0; c < output->channels; c++)
                filter_point(filter, line / output->rect.rows, line % output->rect.rows, x * output->channels + c);
}

/* Each iteration but the last fills the rows that the later ones still need. */
void reference_filter(const Filter *filter, int64_t stride, int threads)
{
    const View *input = &filter->input, *output = &filter->output;
    Filter pass = *filter;
    for (int left = filter->steps - 1; left > 0; left--) {
        int64_t halo = (int64_t)left * window_radius(filter->y);
        Rect needed = rect_with_rows(output->rect, output->rect.row - halo, output->rect.row + 1 + halo);
        bool whole = input->rect.rows == filter->height;
        pass.output = view_dense((char *)filter->scratch + left % 2 * input->frame_stride, input->type, input->channels,
                                 whole ? input->rect : rect_intersect(needed, input->rect));
        compute_points(&pass, stride, threads);
        pass.input = pass.output;
    }
    pass.output = *output;
    compute_points(&pass, stride, threads);
}

void reference_weighing(const Weighing *weighing, int64_t stride)
{
    Rect rect = weighing_target(weighing)->rect;
    for (int64_t line = 0; line < rect.frames * rect.rows; line++)
        for (int64_t x = 0; x < rect.columns; x += stride)
            weighing_point(weighing, line / rect.rows, line % rect.rows, x);
}

/* Of what goes into the transforms. */
static double largest_value(const Filter *filter)
{
    const View *input = &filter->input;
    double largest = fourier_spoils(input->type, filter->fill) ? 0 : fabs(filter->fill);
    for (int64_t line = 0; line < input->rect.frames * input->rect.rows; line++)
        for (int64_t i = 0; i < view_samples(input); i++) {
            double value =
                element_load(view_row(input, line / input->rect.rows, line % input->rect.rows), input->type, i);
            largest = fourier_spoils(input->type, value) ? largest : fmax(largest, fabs(value));
        }
    return largest;
}

/* The sum of the sizes of a window's terms. */
static double size_of_terms(Plane plane, int64_t y, int64_t x)
{
    const Filter *filter = plane.filter;
    double size = 0;
    for (const Tap *tap = filter->taps; tap < filter->taps + filter->tap_count; tap++)
        size += fabs(tap->weight * plane_in_run(plane, y, x, (CellRun){tap->frame, tap->row, tap->column}, 0));
    return size;
}

void reference_fourier(const FourierWork *work, int64_t stride, int threads)
{
    const Filter *filter = &work->filter;
    const View *output = &filter->output;
    bool narrow = output->type == TYPE_FLOAT32;
    double weights = 0, epsilon = narrow ? FLT_EPSILON : DBL_EPSILON;
    for (int i = 0; i < filter->tap_count; i++)
        weights += fabs(filter->taps[i].weight);
    double of_transforms = 4 * log2(fourier_cells(&work->shape)) * epsilon * weights * largest_value(filter) +
                           (narrow ? FLT_MIN : DBL_MIN);
#pragma omp parallel for num_threads(threads)
    for (int64_t x = work->left; x < work->right; x += stride)
        for (int c = 0; c < output->channels; c++) {
            Plane plane = plane_of(filter, output->rect.frame, c);
            int64_t i = x * output->channels + c;
            double want = point_stencil(plane, output->rect.row, x), size = size_of_terms(plane, output->rect.row, x);
            double allowed = of_transforms + epsilon * (filter->tap_count * size + 2 * fabs(want));
            bool is_near = isfinite(want) && fabs(element_load(output->data, output->type, i) - want) <= allowed;
            bool may_overflow =
                isfinite(size) && size > (narrow ? FLT_MAX : DBL_MAX) / 2; /* in one order and not another */
            if (!is_near && !may_overflow)
                element_store(output->data, output->type, i, want);
        }
}
