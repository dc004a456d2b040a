/*
 * An array's dimensions one by one, with their names and coordinates. The engine sees only frames, rows, columns and
 * channels; all the dimensions before the rows together are the frames.
 */
#ifndef CORE_AXES_H
#define CORE_AXES_H

#include "core/array.h"
#include "core/numbers.h"

enum { MAX_FRAME_AXES = 4, MAX_AXES = MAX_FRAME_AXES + 3, MAX_COORDINATE_AXES = 2 };

typedef struct Dimension {
    int64_t length;
    const char *name; /* or NULL */
    /* Tells which arrays share its places. It changes whenever they do, and 0 is shared with none. */
    int64_t id;
    double spacing;   /* from one place to the next, or 0 */
    const char *unit; /* of the spacing, or NULL */
} Dimension;

/* It holds for an array that has all its dimensions. One without any is a single value, such as a chosen level. */
typedef struct Coordinate {
    const char *name;
    int count;
    int64_t ids[MAX_COORDINATE_AXES];
    Numbers values;
    Attributes attributes;
} Coordinate;

/* Where a file says that its pixels lie, in that format's own words: GeoTIFF's tags, or the cards of FITS. */
typedef struct Placement {
    const char *format;
    int count;
    int64_t ids[MAX_AXES]; /* of the dimensions that it speaks of: the columns, the rows, and so on backwards */
    Attributes words;
} Placement;

/* A value, which may be copied and changed. What it points to lies in an arena, and never changes. */
typedef struct Axes {
    int count;
    Dimension list[MAX_AXES];
    bool has_channels; /* the last one is those */
    const Coordinate *coordinates;
    int coordinate_count;
    const Placement *placement; /* or NULL */
    Attributes attributes;      /* of the values, such as their units */
} Axes;

/* Some that lie together. Only the frames can be more than one. */
typedef struct Dimensions {
    int first, count;
} Dimensions;

/* One that no array has yet. */
Dimension dimension_new(const char *name, int64_t length);

/* Where an op has changed a length without saying how, that dimension has no name. */
Axes array_axes(const ArrayInfo *info);
/* Also sets the layout and the lengths. They must fit: see axes_objection. */
void array_set_axes(ArrayInfo *info, const Axes *axes, Arena *arena);
/* Why no array can have these, as in "would have ...", or NULL. */
const char *axes_objection(const Axes *axes);
/* For a result whose values mean something else than its input's. */
void array_drop_attributes(ArrayInfo *info, Arena *arena);
/* Makes these units its only attribute. They may be empty. */
void array_set_units(ArrayInfo *info, const char *units, Arena *arena);

/* How many lie before the rows. The rows are the next, unless there are no axes at all. */
int axes_frame_count(const Axes *axes);
Dimensions dimensions_of(const Axes *axes, Axis axis);
/* By its name in any letter case, by t or c for time or channel, or as dim_0 and so on if it has none. Or -1. */
int axes_find(const Axes *axes, const char *name);
/* Its name, or else "dim_2". */
Label axes_name(const Axes *axes, int index);
/* "time, lev, lat, lon", or nothing if none has a name. */
Label axes_label(const Axes *axes);
/* The place of the dimension with this id, or -1. */
int axes_place_of(const Axes *axes, int64_t id);

bool axes_hold(const Axes *axes, const Coordinate *coordinate);
/* The one of that name that holds, or NULL. */
const Coordinate *axes_coordinate_named(const Axes *axes, const char *name);
/* The coordinate that has the dimension's name and lies along it alone, or NULL. */
const Coordinate *axes_coordinate_of(const Axes *axes, int index);
/* How many of the placement's dimensions are unchanged and where they were, counted from the columns. */
int axes_placed(const Axes *axes);

/* Keeps `count` places, `step` apart. */
void axes_slice(Axes *axes, int index, int64_t first, int64_t step, int64_t count, Arena *arena);
/* Keeps one place, and drops the dimension. */
void axes_take(Axes *axes, int index, int64_t place, Arena *arena);
/* Drops the dimension with all that lies along it. */
void axes_remove(Axes *axes, int index);
void axes_insert(Axes *axes, int index, Dimension dimension);
/* Makes `count` places, of which place i covers the old ones from i * width to (i + 1) * width. */
void axes_resample(Axes *axes, int index, double width, int64_t count, Arena *arena);
/* Takes on the coordinates and the placement of `other` that hold here, unless it has such already. */
void axes_adopt(Axes *axes, const Axes *other, Arena *arena);
void axes_add_coordinate(Axes *axes, const Coordinate *coordinate, Arena *arena);

/* "2 x 480 x 640 x 3" */
Label array_shape_label(const ArrayInfo *info);
/* "[12, 7, 0]" for the element with this row-major index. */
Label array_index_label(const ArrayInfo *info, int64_t index);

#endif
