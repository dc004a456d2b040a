/* The words by which a step names the dimensions of its input. */
#ifndef OPS_DIMENSIONS_H
#define OPS_DIMENSIONS_H

#include "core/axes.h"
#include "job/section.h"

/* By the word of an axis, or else by name. If there are none, it refuses the key. */
Dimensions dimensions_find(const Section *section, const char *key, const Axes *axes, const char *word);

#endif
