/* The keys of `copy` that choose a part of an array. */
#ifndef OPS_SHAPE_EXCERPT_H
#define OPS_SHAPE_EXCERPT_H

#include "engine/rearrange.h"
#include "job/section.h"

typedef struct Excerpt {
    Axes axes;
    Rearrangement rearrangement;
    bool alpha;
    bool turns; /* the rows or the columns are reversed, or are no longer those */
} Excerpt;

bool excerpt_read(Excerpt *excerpt, const Section *section, const ArrayInfo *input);
/* Moves past a whole number and the space round it. One far beyond any array is cut down, so that sums fit. */
bool excerpt_scan_index(const char **cursor, int64_t *index);

#endif
