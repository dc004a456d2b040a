/*
 * Percentiles of large windows. A tile of the input is sorted once, which gives each cell a rank. A window then moves
 * down it with a pivot and the count of its cells that rank below that. A step changes the count only at the ends of
 * the footprint's runs, and the pivot walks along the sorted cells until the count is right again.
 */
#ifndef KERNELS_SLIDING_H
#define KERNELS_SLIDING_H

#include "kernels/filter.h"

typedef struct SlidingTile {
    int frames, rows, columns; /* of the output */
    int pitch, plane, cells;   /* a row, a frame and all of its input */
} SlidingTile;

SHARED SlidingTile sliding_tile(const Filter *filter, int frames, int rows, int columns)
{
    SlidingTile tile = {frames, rows, columns, columns + filter->x.side - 1};
    tile.plane = tile.pitch * (rows + filter->y.side - 1);
    tile.cells = tile.plane * (frames + filter->z.side - 1);
    return tile;
}

/* Where a run starts, from the window's corner. */
SHARED int sliding_place(const SlidingTile *tile, CellRun run)
{
    return run.frame * tile->plane + run.row * tile->pitch + run.column;
}

/* How many of a window's cells lie below its percentile, or -1 if that is NaN. */
SHARED int sliding_rank(const Filter *filter, int nans)
{
    return nans > 0 && !filter->omits_nan ? -1 : filter_rank(filter, filter_members(filter) - nans);
}

/*
 * Cells enter the sort this far apart, and so each does once. That spreads equal values all over the tile, where
 * the pivot would otherwise have to cross long stretches of them that lie outside its window.
 */
SHARED int64_t sliding_stride(int64_t cells)
{
    for (int64_t stride = (int64_t)(0.618034 * (double)cells);; stride++) {
        int64_t a = stride, b = cells;
        while (a != 0) {
            int64_t rest = b % a;
            b = a;
            a = rest;
        }
        if (b == 1)
            return stride;
    }
}

#endif
