/* The filters that are weighted sums: stencils, gaussians, sobel and the 3 x 3 mean. */
#include "cpu/kernels/filter.h"

enum { OVERRUN = 32 }; /* more margin, since sums are made in whole groups */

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
    int64_t side = 2 * filter->radius_y + 1, steps = filter->steps;
#define RUN(name) (lane == LANE_FLOAT ? name##_float : name##_double)
    if (filter->kind == FILTER_GAUSSIAN)
        return (PatchKernel){.lane = lane,
                             .rows = 4 * side,
                             .lines = side + 2,
                             .margin = filter->radius_x + OVERRUN,
                             .run = RUN(run_gaussian)};
    if (!filter_is_3x3(filter))
        return (PatchKernel){
            .lane = lane, .rows = 1, .lines = side + 2, .margin = filter->radius_x + OVERRUN, .run = RUN(run_stencil)};
    if (steps > 1)
        return (PatchKernel){
            .lane = lane, .rows = 1, .lines = 2 * (PATCH_ROWS + 2 * steps) + 1, .margin = steps, .run = RUN(run_fused)};
    return (PatchKernel){.lane = lane, .rows = 1, .lines = 5, .margin = 1, .run = RUN(run_3x3)};
#undef RUN
}
