/* Arrays whose elements are another's, in other places: strided parts, transposes, other shapes and repeats. */
#ifndef ENGINE_REARRANGE_H
#define ENGINE_REARRANGE_H

#include "core/axes.h"
#include "engine/tile_op.h"

/* So many places along an axis of the input, `step` apart. With a step of 0, they are one place again and again. */
typedef struct Track {
    int64_t length, step;
    Axis axis;
} Track;

/* The tracks are nested loops, the last innermost, which visit the input in the result's row-major order. */
typedef struct Rearrangement {
    int64_t origin[MAX_DIMENSIONS]; /* along each Axis */
    int count;
    Track tracks[MAX_AXES];
} Rearrangement;

/* One that moves nothing, with a track for each dimension. */
Rearrangement rearrangement_of(const Axes *axes);
/* Keeps `count` places of a track, `step` apart. */
void rearrangement_slice(Rearrangement *rearrangement, int index, int64_t first, int64_t step, int64_t count);
/* Track i becomes the one that was order[i]. */
void rearrangement_permute(Rearrangement *rearrangement, const int *order);

/* The op and state that do it, which are a plain copy's or a crop's where they can be. NULL state on failure. */
Stage rearrangement_stage(const Rearrangement *rearrangement, const ArrayInfo *from, const ArrayInfo *to, Arena *arena);
/* Whether its input may as well stay in its file. */
bool rearrangement_streams(const Rearrangement *rearrangement, const Band *input);

#endif
