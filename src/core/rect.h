/* Rectangles of pixels in an array's global coordinates, and cutting them into pieces. */
#ifndef CORE_RECT_H
#define CORE_RECT_H

#include "core/shared.h"

typedef struct Rect {
    int64_t frame, row, column;    /* the first of each */
    int64_t frames, rows, columns; /* how many */
} Rect;

/* The size of the pieces that a rectangle is cut into. */
typedef struct Grid {
    int64_t frames, rows, columns;
} Grid;

SHARED int64_t rect_pixels(Rect rect)
{
    return rect.frames * rect.rows * rect.columns;
}

SHARED bool rect_is_empty(Rect rect)
{
    return rect.frames <= 0 || rect.rows <= 0 || rect.columns <= 0;
}

/* The same, with [first, end) along one axis. */
SHARED Rect rect_with_frames(Rect rect, int64_t first, int64_t end)
{
    rect.frame = first;
    rect.frames = greatest(0, end - first);
    return rect;
}

SHARED Rect rect_with_rows(Rect rect, int64_t first, int64_t end)
{
    rect.row = first;
    rect.rows = greatest(0, end - first);
    return rect;
}

SHARED Rect rect_with_columns(Rect rect, int64_t first, int64_t end)
{
    rect.column = first;
    rect.columns = greatest(0, end - first);
    return rect;
}

bool rect_equal(Rect a, Rect b);
bool rect_contains(Rect outer, Rect inner);
Rect rect_intersect(Rect a, Rect b);
Rect rect_transposed(Rect rect);

/* The largest pieces of at most `pixels` (and at least one): whole frames, else whole rows, else parts of a row. */
Grid grid_fit(Rect rect, int64_t pixels);
/* The largest pieces of at most `count` whole `unit`s, in the same order of preference. They may overhang. */
Grid grid_grow(Grid unit, Rect rect, int64_t count);
int64_t grid_count(Grid grid, Rect rect);
/* Pieces are numbered in storage order. */
Rect grid_piece(Grid grid, Rect rect, int64_t index);
/* A piece of this size from the middle of the first frames. */
Rect grid_middle(Grid grid, Rect rect);
/* How many pieces a rectangle touches, of a grid that starts at the origin. */
int64_t grid_touched(Grid grid, Rect rect);

#endif
