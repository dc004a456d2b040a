/* A filter's weights and footprint. They are worked out once, on the host, so that all ranks use the same bits. */
#ifndef OPS_FILTER_CONSTANTS_H
#define OPS_FILTER_CONSTANTS_H

#include "ops/filter/filter.h"

/* The parts of the tile op. The taps of a stencil come first. */
int64_t filter_constant_bytes(const Stage *stage);
void filter_make_constants(const Stage *stage, Context *context, void *constants);

/* Points the filter at them, and `bells` at a gaussian's weights for each axis and then at a single 1. */
void filter_find_constants(const FilterStep *step, Type type, const char *constants, Filter *filter,
                           const void *bells[DIRECTIONS + 1]);

#endif
