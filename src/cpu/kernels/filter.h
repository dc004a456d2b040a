/*
 * The CPU's filters work on patches of the output, a thread each. A patch's input rows are widened to lanes, with the
 * boundary applied, so that the arithmetic is plain loops over arrays.
 */
#ifndef CPU_KERNELS_FILTER_H
#define CPU_KERNELS_FILTER_H

#include "cpu/kernels/common.h"

typedef struct Patch {
    const Filter *filter;
    const Filter *given;  /* the same, unless that has a single column, which `filter` has turned into a row */
    int64_t first_column; /* then, the place of that row's start in the whole column */
    LaneType lane;
    int64_t frame;                    /* from the output's start */
    int64_t top, bottom, left, right; /* global, in pixels */
    char *memory;                     /* the thread's own */
} Patch;

enum { PATCH_ROWS = 64 };

static inline LaneType float_lane(const Filter *filter)
{
    return type_as_float(filter->input.type) == TYPE_FLOAT32 ? LANE_FLOAT : LANE_DOUBLE;
}

static inline int64_t lane_size(LaneType lane)
{
    return lane == LANE_FLOAT || lane == LANE_INT32 ? 4 : 8;
}

/* The lanes in a row of a patch this wide with a margin on both sides, rounded up to whole cache lines. */
static inline int64_t patch_pitch(const Filter *filter, int64_t columns, int64_t margin)
{
    return round_up((columns + 2 * margin) * filter->input.channels, 16);
}

/* How many lanes patch_load_window fills. */
static inline int64_t patch_window_lanes(const Patch *patch)
{
    return (patch->right - patch->left + patch->filter->x.side - 1) * patch->filter->input.channels;
}

static inline bool patch_is_turned(const Patch *patch)
{
    return patch->given != patch->filter;
}

/* Where a cell of the given window lies in the patch's. */
static inline Tap patch_tap(const Patch *patch, Tap tap)
{
    return patch_is_turned(patch) ? (Tap){tap.frame, tap.column, tap.row, tap.weight} : tap;
}

/* Loads the patch's columns of global row `y`, and `margin` pixels more on both sides. */
void KERNEL(patch_load)(const Patch *patch, void *lanes, int64_t y, int64_t margin);
/* The same for the source, along a row that is not fill. */
void KERNEL(patch_load_source)(const Patch *patch, void *lanes, int64_t y, int64_t margin);
/* The same for all the columns that the patch's windows hold, in this frame of the window. */
void KERNEL(patch_load_window)(const Patch *patch, void *lanes, int frame, int64_t y);
/* In such a line that was combined downwards, sets the columns that are fill. */
void KERNEL(patch_fill_columns)(const Patch *patch, void *line);
void KERNEL(patch_store)(const Patch *patch, const void *lanes, int64_t y);

/* One way of computing patches. */
typedef struct PatchKernel {
    LaneType lane;
    int64_t rows;  /* that a patch should have at least, and be aligned to */
    int64_t lines; /* of memory that it needs, each one patch_pitch long */
    int64_t margin;
    int64_t columns, bytes; /* if it has no lines: the width of a patch, and its memory */
    void (*run)(const Patch *patch);
} PatchKernel;

PatchKernel KERNEL(choose_weighted)(const Filter *filter);
PatchKernel KERNEL(choose_box)(const Filter *filter);
PatchKernel KERNEL(choose_sliding)(const Filter *filter);
/* These have no `run` unless the filter suits them. */
PatchKernel KERNEL(choose_small_mean)(const Filter *filter);
PatchKernel KERNEL(choose_ranked)(const Filter *filter);

#endif
