/* A formula as a tile op. The stage's state is an Eval. */
#ifndef OPS_EVAL_TILES_H
#define OPS_EVAL_TILES_H

#include "engine/tile_op.h"

typedef struct Eval {
    Formula formula;
    int radii[MAX_FORMULA_ARRAYS][DIRECTIONS]; /* the furthest neighbour of each array, either way */
    int alpha_from;
} Eval;

extern const TileOp EVAL_TILES;

#endif
