/* Percentiles of few cells, by sorting networks, and the least and greatest of what is not a plain box. */
#include "cpu/kernels/filter.h"
#include "kernels/order.h"

enum { BLOCK = 256, LONGEST_LIST = 20, LISTS = 5 + 10 + 20 };
enum { STRIP = 64, FEW_CELLS = 64, MOST_LINES = 256 };

#define REAL float
#define KEY uint32_t
#define LESSER lesser_float
#define GREATER greater_float
#define NAME(name) name##_float
#include "cpu/kernels/keys.h"
#include "cpu/kernels/median_rows.h"
#include "cpu/kernels/ranked_rows.h"
#undef REAL
#undef KEY
#undef LESSER
#undef GREATER
#undef NAME

#define REAL double
#define KEY uint64_t
#define LESSER lesser
#define GREATER greater
#define NAME(name) name##_double
#include "cpu/kernels/keys.h"
#include "cpu/kernels/median_rows.h"
#include "cpu/kernels/ranked_rows.h"

#define RUN(name) (kernel.lane == LANE_FLOAT ? name##_float : name##_double)

PatchKernel KERNEL(choose_ranked)(const Filter *filter)
{
    PatchKernel kernel = {.lane = float_lane(filter),
                          .rows = 1,
                          .lines = filter->z.side * filter->y.side + 1,
                          .margin = window_radius(filter->x)};
    if (filter_is_extreme(filter)) {
        kernel.rows = filter->y.side;
        kernel.lines = 2 * least(round_up(PATCH_ROWS, kernel.rows), filter->output.rect.rows) + filter->y.side;
        kernel.run = RUN(run_extreme);
    } else if (filter_is_median(filter) && (filter_is_square(filter, 3) || filter_is_square(filter, 5))) {
        kernel.run = RUN(run_median);
    } else if (filter_members(filter) <= (kernel.lane == LANE_FLOAT ? FEW_CELLS : FEW_CELLS / 2) &&
               kernel.lines <= MOST_LINES) {
        kernel.margin += STRIP;
        kernel.run = RUN(run_few);
    }
    return kernel;
}
