/* Means of any size, at a cost that does not grow with the window. */
#include "core/filter_point.h"
#include "cpu/kernels/filter.h"

#define ADD(a, b) ((a) + (b))

static void finish_float(const Filter *filter, float *sums, int64_t count)
{
    float cells = (float)filter_cells(filter);
    for (int64_t i = 0; i < count; i++)
        sums[i] /= cells;
}

static void finish_double(const Filter *filter, double *sums, int64_t count)
{
    double cells = filter_cells(filter);
    for (int64_t i = 0; i < count; i++)
        sums[i] /= cells;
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
#include "cpu/kernels/box_lines.h"

#define LANE double
#define COMBINE ADD
#define NEUTRAL (-0.0)
#define NAME(name) name##_double
#include "cpu/kernels/box_lines.h"

#define LANE int64_t
#define COMBINE ADD
#define NEUTRAL 0
#define NAME(name) name##_integer
#include "cpu/kernels/box_lines.h"

PatchKernel KERNEL(choose_box)(const Filter *filter)
{
    int64_t side = 2 * filter->radius_y + 1;
    PatchKernel kernel = {LANE_INT64, side, 3 + least(side, filter->output.rect.rows), filter->radius_x, run_integer};
    if (type_is_float(filter->input.type)) {
        kernel.lane = filter->input.type == TYPE_FLOAT32 ? LANE_FLOAT : LANE_DOUBLE;
        kernel.run = filter->input.type == TYPE_FLOAT32 ? run_float : run_double;
    }
    return kernel;
}
