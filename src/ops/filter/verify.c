/* verify for filters: sampled rows of a pass, worked out one element and one iteration at a time. */
#include "engine/sample.h"
#include "kernels/alpha.h"
#include "kernels/filter_point.h"
#include "ops/filter/filter.h"

#include <stdlib.h>

#define MOST_READS INT64_C(20000000) /* in one row; with a large window, only some of its pixels are checked */

static int64_t pixel_stride(const Filter *filter)
{
    return 1 + filter_cells(filter) * view_samples(&filter->output) / MOST_READS;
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
static void compute_iterations(const Task *task, Filter filter, char *memory)
{
    const View input = filter.input, output = filter.output;
    for (int left = filter.steps - 1; left > 0; left--) {
        Rect needed = rect_with_rows(output.rect, output.rect.row - left, output.rect.row + 1 + left);
        bool whole = input.rect.rows == filter.height;
        filter.output = view_dense(memory + left % 2 * input.frame_stride, input.type, input.channels,
                                   whole ? input.rect : rect_intersect(needed, input.rect));
        compute_points(&filter, task->context->device->threads);
        filter.input = filter.output;
    }
    filter.output = output;
    compute_points(&filter, task->context->device->threads);
}

static void recompute(const Task *task, const View *inputs, const View *want)
{
    const FilterStep *step = task->state;
    Filter filter = filter_over(step, inputs, want), weighed;
    filter.taps = filter.line_weights = step->host_weights;
    bool weighs = step->alpha == ALPHA_WEIGHS_COLOUR;
    char *memory = host_allocate(weighs ? filter_weighed(&filter, NULL, &weighed) : 2 * inputs[0].frame_stride,
                                 task->context->error);
    if (memory && weighs) {
        filter_weighed(&filter, memory, &weighed);
        alpha_points(&(AlphaWork){ALPHA_WEIGH, filter, weighed.input}, 1);
        compute_points(&weighed, task->context->device->threads);
        alpha_points(&(AlphaWork){ALPHA_UNWEIGH, filter, weighed.output}, pixel_stride(&filter));
    } else if (memory) {
        compute_iterations(task, filter, memory);
    }
    if (step->alpha == ALPHA_PASSES_THROUGH)
        alpha_points(&(AlphaWork){ALPHA_RESTORE, filter}, 1);
    free(memory);
}

static const Sampler SAMPLER = {.reach = filter_reach, .recompute = recompute, .whole_rows = true};

int64_t filter_verify_bytes(const Task *task)
{
    const FilterStep *step = task->state;
    int64_t copies =
        step->alpha == ALPHA_WEIGHS_COLOUR ? (int64_t)sizeof(double) / type_size(task->result->info.type) : 2;
    return (1 + copies) * sample_bytes(task, &SAMPLER) + filter_weight_bytes(step);
}

void filter_verify_pass(const Task *task)
{
    sample_verify(task, &SAMPLER);
}
