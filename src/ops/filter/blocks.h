/* The blocks of `method = fft`. */
#ifndef OPS_FILTER_BLOCKS_H
#define OPS_FILTER_BLOCKS_H

#include "ops/filter/filter.h"

/* Sets step->fourier from the window and the input's shape, or refuses a block that would be too large. */
bool blocks_choose(const StepBuilder *builder, FilterStep *step);

#endif
