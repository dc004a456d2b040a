/* The shape, the type and the coordinates of arrays that are put end to end. */
#ifndef CORE_JOINING_H
#define CORE_JOINING_H

#include "core/axes.h"

/* Set the first two fields, and zero the rest. */
typedef struct Joining {
    Axis along;
    Arena *arena;

    int64_t count;   /* of parts so far */
    ArrayInfo first; /* with the type that holds them all */
    int64_t length;  /* in frames, rows, columns or channels */
    bool last_alpha;
    bool uneven;         /* their frame axes differ, so the result has only one */
    const char *differs; /* the name of a dimension whose coordinates do not go together, or NULL */
    unsigned unlike;     /* a bit for each of the first's dimensions that other parts place elsewhere */
    bool *left_out;      /* for each coordinate of the first part */
    bool other_placement, other_attributes;
    struct Coordinate *joined; /* those along the joined dimension, so far */
    int joined_count;
} Joining;

/* The first part's axes must last, and the others' need not. Returns false if it does not fit those before it. */
bool joining_add(Joining *joining, const ArrayInfo *part);
/* Returns NULL, or why there can be no such array, as in "would have ...". */
const char *joining_end(Joining *joining, ArrayInfo *result);
/* `rect` with this range along the axis, which is not that of the channels. */
Rect joining_rect(Axis along, Rect rect, int64_t first, int64_t end);
/* Moves it back along the axis. */
Rect joining_moved(Axis along, Rect rect, int64_t distance);

#endif
