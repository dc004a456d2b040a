/* The kernels that make up a filter on one tile of one volume. */
#ifndef OPS_FILTER_COMPOSE_H
#define OPS_FILTER_COMPOSE_H

#include "ops/filter/filter.h"

typedef struct ComposeMode {
    bool is_reference; /* on the host, an element at a time */
    bool only_counts;
} ComposeMode;

/* Runs them, and returns the scratch that they take. `whole` is the array. */
int64_t filter_compose(const FilterStep *step, const TileWork *work, const ArrayInfo *whole, ComposeMode mode);

#endif
