/* How an array is divided among ranks, and the usual way of cutting the parts into tiles. All are pure functions. */
#ifndef ENGINE_SPLIT_H
#define ENGINE_SPLIT_H

#include "core/axes.h"

/* Each rank has a band: the same rows of every frame, or some whole frames. */
typedef struct Split {
    Axis axis; /* AXIS_ROWS or AXIS_FRAMES */
    int ranks;
    /*
     * If not 0, each place along the axis stands for `unit` of another array's `rows`, and goes to the rank that has
     * the first of those.
     */
    int64_t unit, rows;
} Split;

Split split_by_rows(int ranks);
/* The first band is the longest. Without a unit, they differ in length by at most one. */
Rect split_band(Split split, Rect whole, int rank);

/* Tiles that are the same pieces of every rank's band. */
typedef struct Strips {
    Rect whole;
    Split split;
    Grid grid;
} Strips;

Strips strips_fit(Rect whole, Split split, int64_t pixels);
int64_t strips_count(const Strips *strips);
/* It may be empty in a shorter band. */
Rect strips_at(const Strips *strips, int rank, int64_t index);

#endif
