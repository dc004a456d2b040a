/*
 * Deep halos. A pass that exchanges also computes ghost rows beyond its band. The passes after it read those in place
 * and need no exchange, and each leaves fewer, until they are used up.
 */
#ifndef ENGINE_GHOSTS_H
#define ENGINE_GHOSTS_H

#include "engine/band.h"

/* Through all frames. */
int64_t ghosts_row_bytes(const Band *band);
int64_t ghosts_most_rows(const Band *band);
/*
 * How many passes should share an exchange, if each uses up `halo` rows, and a row costs it as much as `row_bytes` cost
 * a 3 x 3 filter.
 */
int64_t ghosts_best_passes(const Band *band, int64_t halo, double row_bytes, const Context *context);
/* Adds so many ghost rows at both ends to the gather. Only if it `wraps` are there any past the array. Collective. */
void ghosts_add(const Band *band, Context *context, int64_t rows, bool wraps);

#endif
