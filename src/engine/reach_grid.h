/* Tiles for an op of one input, whose reach may be far larger than the tile or lie across it. */
#ifndef ENGINE_REACH_GRID_H
#define ENGINE_REACH_GRID_H

#include "engine/tile_op.h"

/* Serves as `shape_tiles`. It finds the tiles that are quickest to fetch and store, among those that fit with their
 * reach. */
void reach_grid_choose(const Stage *stage, int64_t pixels, Grid *grid);

#endif
