/* One pass of a filter, as a tile op, and the action that runs many. The stage's state is a FilterStep. */
#ifndef OPS_FILTER_PASS_H
#define OPS_FILTER_PASS_H

#include "ops/filter/filter.h"

/* Which depends on the step's method. */
const TileOp *filter_tiles(const FilterStep *step);

/* Makes the step one that runs its iterations as passes. Returns false if memory ran out. */
bool filter_iterate(StepBuilder *builder, FilterStep *step);

#endif
