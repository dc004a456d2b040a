/* Stencils of any size, and the 3 x 3 mean. */
#include "cpu/kernels/filter.h"

#define REAL float
#define REAL_FMA fmaf
#define REAL_FLOOR floorf
#define NAME(name) name##_float
#include "cpu/kernels/filter_rows.h"

#define REAL double
#define REAL_FMA fma
#define REAL_FLOOR floor
#define NAME(name) name##_double
#include "cpu/kernels/filter_rows.h"

static bool is_narrow(const Filter *filter)
{
    return type_as_float(filter->input.type) == TYPE_FLOAT32;
}

PatchKernel KERNEL(choose_3x3)(const Filter *filter)
{
    return (PatchKernel){is_narrow(filter) ? LANE_FLOAT : LANE_DOUBLE, 1, 4, 1,
                         is_narrow(filter) ? run_3x3_float : run_3x3_double};
}

PatchKernel KERNEL(choose_stencil)(const Filter *filter)
{
    int64_t side = 2 * filter->radius_y + 1;
    return (PatchKernel){is_narrow(filter) ? LANE_FLOAT : LANE_DOUBLE, 1, side + 1, filter->radius_x + 32,
                         is_narrow(filter) ? run_stencil_float : run_stencil_double};
}
