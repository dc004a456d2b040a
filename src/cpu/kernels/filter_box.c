/* Means, least and greatest values of any size, at a cost that does not grow with the window. */
#include "cpu/kernels/filter.h"
#include "kernels/filter_point.h"

#define ADD(a, b) ((a) + (b))

static void finish_float(const Filter *filter, float *sums, int64_t count)
{
    float cells = (float)filter->divisor;
    for (int64_t i = 0; i < count; i++)
        sums[i] = mean_of_floats(sums[i], cells, 1 / cells);
}

static void finish_double(const Filter *filter, double *sums, int64_t count)
{
    double cells = filter->divisor;
    for (int64_t i = 0; i < count; i++)
        sums[i] = mean_of_doubles(sums[i], cells, 1 / cells);
}

static void finish_integer(const Filter *filter, int64_t *sums, int64_t count)
{
    MeanDivider divider = mean_divider(filter);
    for (int64_t i = 0; i < count; i++)
        sums[i] = mean_divide(&divider, sums[i]);
}

#define LANE float
#define COMBINE ADD
#define NEUTRAL (-0.0F)
#define NAME(name) name##_float
#define FINISH finish_float
#include "cpu/kernels/box_lines.h"

#define LANE double
#define COMBINE ADD
#define NEUTRAL (-0.0)
#define NAME(name) name##_double
#define FINISH finish_double
#include "cpu/kernels/box_lines.h"

#define LANE int64_t
#define COMBINE ADD
#define NEUTRAL 0
#define NAME(name) name##_integer
#define FINISH finish_integer
#include "cpu/kernels/box_lines.h"

#define LANE float
#define COMBINE lesser_float
#define NEUTRAL (INFINITY)
#define NAME(name) name##_least_float
#include "cpu/kernels/box_lines.h"

#define LANE double
#define COMBINE lesser
#define NEUTRAL (INFINITY)
#define NAME(name) name##_least_double
#include "cpu/kernels/box_lines.h"

#define LANE float
#define COMBINE greater_float
#define NEUTRAL (-INFINITY)
#define NAME(name) name##_greatest_float
#include "cpu/kernels/box_lines.h"

#define LANE double
#define COMBINE greater
#define NEUTRAL (-INFINITY)
#define NAME(name) name##_greatest_double
#include "cpu/kernels/box_lines.h"

PatchKernel KERNEL(choose_box)(const Filter *filter)
{
    int64_t side = filter->y.side;
    PatchKernel kernel = {.lane = float_lane(filter),
                          .rows = side,
                          .lines = 3 + least(side, filter->output.rect.rows),
                          .margin = window_radius(filter->x)};
    bool narrow = kernel.lane == LANE_FLOAT;
    if (filter->kind == FILTER_ERODE) {
        kernel.run = narrow ? run_least_float : run_least_double;
    } else if (filter->kind == FILTER_DILATE) {
        kernel.run = narrow ? run_greatest_float : run_greatest_double;
    } else if (type_is_float(filter->input.type)) {
        kernel.run = narrow ? run_float : run_double;
    } else {
        kernel.lane = LANE_INT64;
        kernel.run = run_integer;
    }
    return kernel;
}
