/* Percentiles of many cells. A row of windows moves down a sorted tile. */
#include "cpu/kernels/filter.h"
#include "kernels/sliding.h"

enum { SHORTEST_TILE = 16, LONGEST_TILE = 256 };

static int64_t tile_side(WindowAxis axis)
{
    return clamp(round_up(2 * (int64_t)axis.side, 8), SHORTEST_TILE, LONGEST_TILE);
}

typedef struct Windows {
    const Filter *filter;
    SlidingTile tile;
    const uint32_t *order, *ranks;
    const uint8_t *members; /* by a place less that of the window's corner, which may be negative */
    uint32_t numbers;       /* the ranks from here on are NaN */
    uint32_t pivots[LONGEST_TILE];
    int32_t below[LONGEST_TILE], nans[LONGEST_TILE];
} Windows;

static void windows_begin(Windows *windows, uint32_t *ranks, uint8_t *members)
{
    const SlidingTile *tile = &windows->tile;
    for (int i = 0; i < tile->cells; i++)
        ranks[windows->order[i]] = i;
    memset(members, 0, 2 * (size_t)tile->cells);
    members += tile->cells;
    for (int n = 0; n < filter_run_count(windows->filter); n++) {
        CellRun run = filter_run(windows->filter, n);
        for (int i = 0; i < run.rows; i++)
            members[sliding_place(tile, run) + i * tile->pitch] = 1;
    }
    windows->ranks = ranks;
    windows->members = members;
    for (int x = 0; x < tile->columns; x++)
        windows->pivots[x] = filter_rank(windows->filter, tile->cells);
}

/* Each window gains or loses the cell at this place of the first. */
INLINE void windows_count(Windows *restrict windows, int place, int sign)
{
    const uint32_t *ranks = windows->ranks + place;
    int columns = windows->tile.columns;
    for (int x = 0; x < columns; x++)
        windows->below[x] += sign * (ranks[x] < windows->pivots[x]);
    if (windows->numbers < (uint32_t)windows->tile.cells)
        for (int x = 0; x < columns; x++)
            windows->nans[x] += sign * (ranks[x] >= windows->numbers);
}

/* The rows come in order. */
static void windows_move_to(Windows *windows, int y)
{
    int pitch = windows->tile.pitch;
    for (int n = 0; n < filter_run_count(windows->filter); n++) {
        CellRun run = filter_run(windows->filter, n);
        int top = sliding_place(&windows->tile, run) + y * pitch;
        if (y > 0)
            windows_count(windows, top - pitch, -1);
        for (int i = y > 0 ? run.rows - 1 : 0; i < run.rows; i++)
            windows_count(windows, top + i * pitch, 1);
    }
}

/* Returns the place of the window's percentile, or -1 for NaN. */
static int64_t windows_select(Windows *windows, int y, int x)
{
    int wanted = sliding_rank(windows->filter, windows->nans[x]), below = windows->below[x];
    if (wanted < 0)
        return -1;
    const uint8_t *members = windows->members - (y * windows->tile.pitch + x);
    const uint32_t *pivot = windows->order + windows->pivots[x];
    if (below > wanted) {
        while (below > wanted)
            below -= members[*--pivot];
    } else {
        for (; (below += members[*pivot]) <= wanted; pivot++)
            ;
    }
    windows->pivots[x] = (uint32_t)(pivot - windows->order);
    windows->below[x] = wanted;
    return *pivot;
}

#define REAL float
#define KEY uint32_t
#define NAME(name) name##_float
#include "cpu/kernels/keys.h"
#include "cpu/kernels/sliding_ranks.h"
#undef REAL
#undef KEY
#undef NAME

#define REAL double
#define KEY uint64_t
#define NAME(name) name##_double
#include "cpu/kernels/keys.h"
#include "cpu/kernels/sliding_ranks.h"

PatchKernel KERNEL(choose_sliding)(const Filter *filter)
{
    LaneType lane = float_lane(filter);
    Rect all = filter->output.rect;
    SlidingTile tile = sliding_tile(filter, 1, (int)least(tile_side(filter->y), all.rows),
                                    (int)least(tile_side(filter->x), all.columns));
    int64_t lanes = tile.cells + tile.pitch * filter->input.channels;
    return (PatchKernel){.lane = lane,
                         .rows = tile_side(filter->y),
                         .columns = 4 * tile_side(filter->x),
                         .bytes = lanes * lane_size(lane) + tile.cells * (int64_t)(2 * sizeof(uint32_t) + 2),
                         .run = lane == LANE_FLOAT ? run_sliding_float : run_sliding_double};
}
