/*
 * Bringing rectangles of an array to the ranks that want them: halos, panels, parts, transposes.
 *
 * All calls are collective. They block the host but not the compute queue. `to` is on the device on all ranks, or on
 * none. A rank gives NULL if it wants nothing, or reads what it wants in place on the device.
 */
#ifndef ENGINE_GATHER_H
#define ENGINE_GATHER_H

#include "engine/band.h"

/* Rank r gets wants[r]. A rectangle may run past the ends of the array, as in wrap.h. */
void band_gather(const Band *band, Context *context, const Rect *wants, const View *to);
/* The same in two steps, so that several arrays travel together. Between them, the exchange may be started. */
void gather_add(const Band *band, Context *context, const Rect *wants, const View *to);
void gather_finish(Context *context);

/* Every rank gets the same rectangle. */
void band_share(const Band *band, Context *context, Rect rect, const View *to);
/* The whole of a small array, dense, in host memory that the caller frees. NULL on any rank's failure. */
void *band_fetch_whole(const Band *band, Context *context);
/* The value of an array of one element, after all queued work. */
double band_fetch_single(const Band *band, Context *context);

#endif
