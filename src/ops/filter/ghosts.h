/* The deep halos of an iterated filter, as engine/ghosts.h describes them. */
#ifndef OPS_FILTER_GHOSTS_H
#define OPS_FILTER_GHOSTS_H

#include "ops/filter/filter.h"

/* Before the arrays are placed. `steps` are the iterations in a pass. */
void ghosts_ask(const Task *task, const FilterStep *step, int steps);
/* How deep a halo the arrays and tiles of `limit` bytes allow; 0 if every pass exchanges its own. */
int64_t ghosts_depth(const Task *task, const FilterStep *step, int64_t limit);
/* Fetches those of the `source`, which stay the same. Collective. */
void ghosts_fill_source(const Task *task, const FilterStep *step, int64_t depth);

#endif
