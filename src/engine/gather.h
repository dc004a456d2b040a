/*
 * Bringing rectangles of an array to the ranks that want them: halos, panels, parts, transposes.
 *
 * Both calls are collective. They block the host but not the compute queue. A rank with an error still sends and
 * receives every message, so no other rank waits for ever. A NULL `to` takes no copy: the rank reads in place.
 */
#ifndef ENGINE_GATHER_H
#define ENGINE_GATHER_H

#include "engine/band.h"

/* Rank r gets wants[r]. Rows beyond one end of the array wrap round, for less than its height. */
void band_gather(const Band *band, Context *context, const Rect *wants, const View *to);

/* Every rank gets the same rectangle. */
void band_share(const Band *band, Context *context, Rect rect, const View *to);

#endif
