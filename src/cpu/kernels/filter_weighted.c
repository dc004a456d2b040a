/* The filters that are weighted sums: stencils, gaussians, sobel and the 3 x 3 mean. */
#include "cpu/kernels/filter.h"
#include "cpu/kernels/vectors.h"
#include "kernels/filter_point.h"

/* Sums are made in whole groups, which takes more margin. */
enum { GROUP_VECTORS = 8, GROUP_BYTES = GROUP_VECTORS * VECTOR_BYTES, OVERRUN = GROUP_BYTES / sizeof(float) / 2 };

#define REAL float
#define REAL_FMA fmaf
#define REAL_FLOOR floorf
#define REAL_MEAN mean_of_floats
#define NAME(name) name##_float
#include "cpu/kernels/filter_rows.h"
#include "cpu/kernels/filter_windows.h"

#define REAL double
#define REAL_FMA fma
#define REAL_FLOOR floor
#define REAL_MEAN mean_of_doubles
#define NAME(name) name##_double
#include "cpu/kernels/filter_rows.h"
#include "cpu/kernels/filter_windows.h"

PatchKernel KERNEL(choose_weighted)(const Filter *filter)
{
    LaneType lane = float_lane(filter);
    int64_t side = filter->y.side, steps = filter->steps;
#define RUN(name) (lane == LANE_FLOAT ? name##_float : name##_double)
    if (filter->kind == FILTER_GAUSSIAN)
        return (PatchKernel){.lane = lane,
                             .rows = 4 * side,
                             .lines = side + 2,
                             .margin = window_radius(filter->x) + OVERRUN,
                             .run = RUN(run_gaussian)};
    if (!filter_is_3x3(filter))
        return (PatchKernel){.lane = lane,
                             .rows = 1,
                             .lines = filter->z.side * side + 2,
                             .margin = window_radius(filter->x) + OVERRUN,
                             .run = filter->kind == FILTER_SOBEL ? RUN(run_sobel_volume) : RUN(run_stencil)};
    if (steps > 1)
        return (PatchKernel){.lane = lane,
                             .rows = 1,
                             .lines = 2 * (least(PATCH_ROWS, filter->output.rect.rows) + 2 * steps) + 1,
                             .margin = steps,
                             .run = RUN(run_fused)};
    return (PatchKernel){.lane = lane, .rows = 1, .lines = 5, .margin = 1, .run = RUN(run_3x3)};
#undef RUN
}
