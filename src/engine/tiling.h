/* How a chain's result is cut into tiles. All are pure functions, so every rank knows every other's tiles. */
#ifndef ENGINE_TILING_H
#define ENGINE_TILING_H

#include "engine/band.h"

typedef enum TileOrder {
    TILES_STRIPS,
    TILES_EDGES_APART, /* the ends of a band are tiles of their own, so their halos travel during the others */
    TILES_IN_ORDER,    /* strips of the whole array, for an input that can be read only once */
    TILES_OF_CHUNKS,   /* whole chunks of the input */
} TileOrder;

typedef struct Tiling {
    TileOrder order;
    Strips strips;
    int64_t count;  /* the same on all ranks, so some may be empty */
    int64_t edge;   /* TILES_EDGES_APART: the rows at each end */
    Grid chunk;     /* TILES_OF_CHUNKS */
    Rect in_source; /* TILES_OF_CHUNKS: where the result lies in the input */

    /* The tiles at the ends of a band take in so many rows beyond them. Only with `wraps` may those leave the array. */
    int64_t ghost_rows;
    bool wraps;
} Tiling;

/* How many more frames, rows and columns than a tile its inputs have. */
typedef struct Margin {
    int64_t frames, rows, columns;
} Margin;

/* The tile that has about `pixels` with its margin: whole frames or rows, unless those would be mostly margin. */
Grid tiling_choose_grid(Rect whole, Split split, int64_t pixels, Margin margin);

Tiling tiling_of_strips(Strips strips);
/* Sets the edges apart, if the bands are tall enough for that to help. */
Tiling tiling_with_edges(Strips strips, int64_t edge);
Tiling tiling_in_order(Rect whole, Split split, int64_t pixels);
/* Tiles of at most `chunks` chunks. */
Tiling tiling_of_chunks(Rect in_source, Split split, Grid chunk, int64_t chunks);

Rect tiling_at(const Tiling *tiling, int rank, int64_t index);

#endif
