/* The shape of a filter's window. */
#ifndef KERNELS_WINDOW_H
#define KERNELS_WINDOW_H

#include "kernels/boundary.h"

/* With these, a window's cell count is exact in float32 and a uint8 window's sum fits 32 bits. */
enum { MAX_WINDOW_SIDE = 65535, MAX_WINDOW_CELLS = 4095 * 4095 };

/* The window along one axis. */
typedef struct WindowAxis {
    int side;
    int before; /* how many of its cells lie before the one that it makes */
    Boundary boundary;
} WindowAxis;

SHARED int window_after(WindowAxis axis)
{
    return axis.side - 1 - axis.before;
}

/* The halo on each side. It is the same on both, since a reflected cell of the longer arm lies under the shorter. */
SHARED int window_radius(WindowAxis axis)
{
    return (int)greatest(axis.before, window_after(axis));
}

SHARED bool window_is_centred(WindowAxis axis, int side)
{
    return axis.side == side && axis.before == side / 2;
}

/* Whether the cell gets its input value back. */
SHARED bool window_keeps(WindowAxis axis, int64_t i, int64_t length)
{
    return axis.boundary == BOUNDARY_KEEP && (i < axis.before || i >= length - window_after(axis));
}

/* Which of the `count` places that are held from `first` on stands for place `i`; -1 for fill. */
SHARED int64_t window_held(WindowAxis axis, int64_t i, int64_t length, int64_t first, int64_t count)
{
    if (i >= first && i < first + count)
        return i - first;
    int64_t real = boundary_index(axis.boundary, i, length);
    /* Tiles overhang the output. What they read there is never used, but must be ours. */
    return real < 0 ? -1 : clamp(real - first, 0, count - 1);
}

/* A weight of a stencil that is not zero, at its place in the window. */
typedef struct Tap {
    uint16_t frame, row, column;
    double weight; /* already rounded to the element type */
} Tap;

/* Cells of a footprint that lie one below the other. Lists of them go by frame, then column, then row. */
typedef struct CellRun {
    uint16_t frame, row, column, rows;
} CellRun;

#endif
