#include "core/array.h"

static const char *const TYPE_NAMES[] = {
    [TYPE_UINT8] = "uint8", [TYPE_UINT16] = "uint16",   [TYPE_INT16] = "int16",
    [TYPE_INT32] = "int32", [TYPE_FLOAT32] = "float32", [TYPE_FLOAT64] = "float64",
};

const char *type_name(Type type)
{
    return TYPE_NAMES[type];
}

Type type_named(const char *name)
{
    return CHOICE(TYPE_NAMES, name);
}

static const char *const AXIS_WORDS[] = {
    [AXIS_FRAMES] = "frames", [AXIS_ROWS] = "rows", [AXIS_COLUMNS] = "columns", [AXIS_CHANNELS] = "channels"};

const char *axis_word(Axis axis)
{
    return AXIS_WORDS[axis];
}

Axis axis_named(const char *word)
{
    return CHOICE(AXIS_WORDS, word);
}

const char *layout_name(Layout layout)
{
    static const char *const NAMES[] = {
        [LAYOUT_SCALAR] = "scalar", [LAYOUT_VECTOR] = "vector", [LAYOUT_MATRIX] = "matrix",
        [LAYOUT_IMAGE] = "image",   [LAYOUT_STACK] = "stack",   [LAYOUT_IMAGE_STACK] = "image_stack",
    };
    return NAMES[layout];
}

bool layout_has_columns(Layout layout)
{
    return layout != LAYOUT_SCALAR && layout != LAYOUT_VECTOR;
}

bool layout_has_frames(Layout layout)
{
    return layout == LAYOUT_STACK || layout == LAYOUT_IMAGE_STACK;
}

bool layout_has_channels(Layout layout)
{
    return layout == LAYOUT_IMAGE || layout == LAYOUT_IMAGE_STACK;
}

Layout layout_with(bool frames, bool channels)
{
    if (frames)
        return channels ? LAYOUT_IMAGE_STACK : LAYOUT_STACK;
    return channels ? LAYOUT_IMAGE : LAYOUT_MATRIX;
}

bool array_is_too_large(const ArrayInfo *info)
{
    double elements = fmax((double)info->frames, 1) * fmax((double)info->rows, 1) * fmax((double)info->columns, 1);
    return elements * info->channels > (double)MAX_ELEMENTS;
}

bool array_is_single(const ArrayInfo *info)
{
    return rect_pixels(array_rect(info)) * info->channels == 1;
}

bool array_same_extent(const ArrayInfo *a, const ArrayInfo *b)
{
    return rect_equal(array_rect(a), array_rect(b)) && a->channels == b->channels;
}

int64_t array_length(const ArrayInfo *info, Axis axis)
{
    const int64_t lengths[] = {[AXIS_FRAMES] = info->frames,
                               [AXIS_ROWS] = info->rows,
                               [AXIS_COLUMNS] = info->columns,
                               [AXIS_CHANNELS] = info->channels};
    return lengths[axis];
}

Rect array_rect(const ArrayInfo *info)
{
    return (Rect){.frames = info->frames, .rows = info->rows, .columns = info->columns};
}

int64_t array_pixel_bytes(const ArrayInfo *info)
{
    return info->channels * type_size(info->type);
}

int64_t array_bytes(const ArrayInfo *info)
{
    return rect_pixels(array_rect(info)) * array_pixel_bytes(info);
}
