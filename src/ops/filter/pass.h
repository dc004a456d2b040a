/* One pass of a filter, as a tile op, and the action that runs many. The stage's state is a FilterStep. */
#ifndef OPS_FILTER_PASS_H
#define OPS_FILTER_PASS_H

#include "ops/filter/filter.h"

extern const TileOp FILTER_TILES;

/* Makes the step one that runs its iterations as passes. Returns false if memory ran out. */
bool filter_iterate(StepBuilder *builder, FilterStep *step);

/* The parts of the tile op. */
int64_t filter_weight_bytes(const Stage *stage);
void filter_make_weights(const Stage *stage, Context *context, void *weights);
void filter_reference(const Stage *stage, const TileWork *work);

/*
 * A tile as the kernels get it. They work on whole rows, so a narrower tile and its halo pass for a whole array. The
 * boundary at its false edges spoils only the halo's columns of the output, which are left behind in scratch.
 */
typedef struct FilterViews {
    Filter filter;
    bool narrow;
    View kept;      /* the part of filter.output that is the tile's */
    Filter weighed; /* what is run in the filter's place where alpha weighs colour */
    int64_t bytes;  /* of scratch that these take */
} FilterViews;

FilterViews filter_views(const FilterStep *step, const TileWork *work);

#endif
