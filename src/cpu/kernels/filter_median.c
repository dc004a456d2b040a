/* Medians: 3 x 3 and 5 x 5 by merging networks, and any other by finding its bits from the top. */
#include "cpu/kernels/filter.h"
#include "kernels/order.h"

enum { BLOCK = 256, LONGEST_LIST = 20, LISTS = 5 + 10 + 20 };

#define REAL float
#define KEY uint32_t
#define LESSER lesser_float
#define GREATER greater_float
#define NAME(name) name##_float
#include "cpu/kernels/median_rows.h"

#define REAL double
#define KEY uint64_t
#define LESSER lesser
#define GREATER greater
#define NAME(name) name##_double
#include "cpu/kernels/median_rows.h"

PatchKernel KERNEL(choose_median)(const Filter *filter)
{
    LaneType lane = float_lane(filter);
    return (PatchKernel){.lane = lane,
                         .rows = 1,
                         .lines = 2 * filter->radius_y + 2,
                         .margin = filter->radius_x,
                         .run = lane == LANE_FLOAT ? run_float : run_double};
}
