/* The words by which a step names the dimensions of its input. */
#ifndef OPS_DIMENSIONS_H
#define OPS_DIMENSIONS_H

#include "core/axes.h"
#include "job/section.h"

/* Some that lie together. Only the frames can be more than one. */
typedef struct Dimensions {
    int first, count;
} Dimensions;

/* "frames", "rows", "columns" or "channels". */
const char *axis_word(Axis axis);
Dimensions dimensions_of(const Axes *axes, Axis axis);
/* By one of those words, or else by name. If there are none, it refuses the key. */
Dimensions dimensions_find(const Section *section, const char *key, const Axes *axes, const char *word);

#endif
