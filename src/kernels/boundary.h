/* What a filter or a formula sees beyond the edge of an array. */
#ifndef KERNELS_BOUNDARY_H
#define KERNELS_BOUNDARY_H

#include "core/shared.h"

/* The axes along which a cell has neighbours. */
typedef enum Direction { ALONG_FRAMES, ALONG_ROWS, ALONG_COLUMNS, DIRECTIONS } Direction;

typedef enum Boundary {
    BOUNDARY_REFLECT,
    BOUNDARY_MIRROR,
    BOUNDARY_NEAREST,
    BOUNDARY_WRAP,
    BOUNDARY_CONSTANT,
    BOUNDARY_KEEP /* read as `nearest`; the cells that this touches then get their input back */
} Boundary;

/* The index in [0, length) that stands for `i`, or -1 for the fill value. */
SHARED int64_t boundary_index(Boundary boundary, int64_t i, int64_t length)
{
    if (i >= 0 && i < length)
        return i;
    if (boundary == BOUNDARY_CONSTANT)
        return -1;
    if (boundary == BOUNDARY_NEAREST || boundary == BOUNDARY_KEEP || length == 1)
        return i < 0 ? 0 : length - 1;
    int64_t period = boundary == BOUNDARY_WRAP ? length : boundary == BOUNDARY_REFLECT ? 2 * length : 2 * length - 2;
    /* One period is nearly always enough, and a GPU divides 64-bit numbers slowly. */
    int64_t j = i < 0 ? i + period : i < period ? i : i - period;
    if (j < 0 || j >= period)
        j = modulo(i, period);
    return j < length ? j : period - j - (boundary == BOUNDARY_REFLECT);
}

/* Limits [*first, *end) to the array. Under `wrap` it is numbered on past the ends, unless it takes all of it. */
SHARED void boundary_limit(Boundary boundary, int64_t length, int64_t *first, int64_t *end)
{
    if (boundary != BOUNDARY_WRAP) {
        *first = greatest(*first, 0);
        *end = least(*end, length);
    } else if (*end - *first >= length) {
        *first = 0;
        *end = length;
    }
}

#endif
