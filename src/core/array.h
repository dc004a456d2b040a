/* What is known about an array without its values. */
#ifndef CORE_ARRAY_H
#define CORE_ARRAY_H

#include "core/element.h"
#include "core/rect.h"
#include "core/text.h"

enum { MAX_CHANNELS = 4, MAX_DIMENSIONS = 4 };

/* Keeps every size in bytes, with padding and halos, far inside 64 bits. */
#define MAX_ELEMENTS (INT64_C(1) << 48)

typedef enum Axis { AXIS_FRAMES, AXIS_ROWS, AXIS_COLUMNS, AXIS_CHANNELS } Axis;

/* Which axes an array has when stored. The others have length 1. */
typedef enum Layout {
    LAYOUT_SCALAR,
    LAYOUT_VECTOR,      /* rows */
    LAYOUT_MATRIX,      /* rows, columns */
    LAYOUT_IMAGE,       /* rows, columns, channels */
    LAYOUT_STACK,       /* frames, rows, columns */
    LAYOUT_IMAGE_STACK, /* all four */
} Layout;

/* The PNG or JPEG that an array descends from. */
typedef struct PictureOrigin {
    Type type;
    bool colour;
    const unsigned char *chunks; /* a PNG's colour-space chunks, complete with lengths and checksums */
    size_t chunk_bytes;
    const unsigned char *profile; /* a JPEG's colour profile */
    size_t profile_bytes;
    int orientation; /* in which its EXIF data says that it is to be shown, or 0 */
} PictureOrigin;

typedef struct ArrayInfo {
    Type type;
    Layout layout;
    int64_t frames, rows, columns;
    int channels;
    bool alpha;                   /* the last channel is opacity */
    const PictureOrigin *picture; /* or NULL */
    const struct Axes *axes;      /* or NULL; read them with array_axes */
} ArrayInfo;

const char *type_name(Type type);
Type type_named(const char *name);
/* "frames", "rows", "columns" or "channels". */
const char *axis_word(Axis axis);
Axis axis_named(const char *word);
const char *layout_name(Layout layout);
bool layout_has_frames(Layout layout);
bool layout_has_columns(Layout layout);
bool layout_has_channels(Layout layout);
/* The layout with rows and columns, and the other axes as asked. */
Layout layout_with(bool frames, bool channels);

bool array_is_too_large(const ArrayInfo *info);
/* Whether it has one element. */
bool array_is_single(const ArrayInfo *info);
bool array_same_extent(const ArrayInfo *a, const ArrayInfo *b);
int64_t array_length(const ArrayInfo *info, Axis axis);
Rect array_rect(const ArrayInfo *info);
int64_t array_pixel_bytes(const ArrayInfo *info);
int64_t array_bytes(const ArrayInfo *info);

#endif
