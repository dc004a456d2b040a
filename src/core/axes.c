#include "core/axes.h"

#include <inttypes.h>
#include <stdatomic.h>

Dimension dimension_new(const char *name, int64_t length)
{
    static atomic_llong last_id;
    return (Dimension){.length = length, .name = name, .id = ++last_id};
}

int axes_frame_count(const Axes *axes)
{
    return (int)greatest(axes->count - axes->has_channels - 2, 0);
}

Dimensions dimensions_of(const Axes *axes, Axis axis)
{
    int frames = axes_frame_count(axes), place = frames + (int)axis - AXIS_ROWS;
    return axis == AXIS_FRAMES ? (Dimensions){0, frames} : (Dimensions){place, place < axes->count};
}

static double count_frames(const Axes *axes)
{
    double frames = 1;
    for (int i = 0; i < axes_frame_count(axes); i++)
        frames *= (double)axes->list[i].length;
    return frames;
}

static void keep_or_replace(Axes *axes, const Dimension *known, int64_t length)
{
    axes->list[axes->count++] = known && known->length == length ? *known : (Dimension){.length = length};
}

Axes array_axes(const ArrayInfo *info)
{
    static const Axes NONE;
    const Axes *known = info->axes ? info->axes : &NONE;
    Axes axes = *known;
    int frames = axes_frame_count(known);
    axes.count = 0;
    axes.has_channels = layout_has_channels(info->layout);
    if (layout_has_frames(info->layout) && frames > 0 && count_frames(known) == (double)info->frames)
        axes.count = frames;
    else if (layout_has_frames(info->layout))
        keep_or_replace(&axes, NULL, info->frames);
    if (info->layout != LAYOUT_SCALAR)
        keep_or_replace(&axes, known->count > 0 ? &known->list[frames] : NULL, info->rows);
    if (layout_has_columns(info->layout))
        keep_or_replace(&axes, known->count > 1 ? &known->list[frames + 1] : NULL, info->columns);
    if (axes.has_channels)
        keep_or_replace(&axes, known->has_channels ? &known->list[frames + 2] : NULL, info->channels);
    return axes;
}

const char *axes_objection(const Axes *axes)
{
    double elements = 1;
    for (int i = 0; i < axes->count; i++)
        elements *= fmax((double)axes->list[i].length, 1);
    if (axes_frame_count(axes) > MAX_FRAME_AXES)
        return "more than four axes before its rows";
    if (axes->has_channels && axes->count < 3)
        return "channels without rows and columns";
    int64_t channels = axes->has_channels ? axes->list[axes->count - 1].length : 1;
    if (channels < 1 || channels > MAX_CHANNELS)
        return "a number of channels other than 1 to 4";
    return elements > (double)MAX_ELEMENTS ? "more than 2^48 elements" : NULL;
}

void array_set_axes(ArrayInfo *info, const Axes *axes, Arena *arena)
{
    assert(!axes_objection(axes));
    int frames = axes_frame_count(axes);
    info->frames = (int64_t)count_frames(axes);
    info->rows = axes->count > 0 ? axes->list[frames].length : 1;
    info->columns = axes->count > 1 ? axes->list[frames + 1].length : 1;
    info->channels = axes->has_channels ? (int)axes->list[frames + 2].length : 1;
    info->layout = axes->count > 0 ? LAYOUT_VECTOR : LAYOUT_SCALAR;
    if (axes->count > 1)
        info->layout = layout_with(frames > 0, axes->has_channels);
    Axes *kept = arena_allocate(arena, sizeof *kept);
    info->axes = kept;
    if (!kept)
        return;
    *kept = *axes;
    for (int i = 0; i < kept->count; i++)
        if (kept->list[i].id == 0)
            kept->list[i].id = dimension_new(NULL, 0).id;
}

void array_drop_attributes(ArrayInfo *info, Arena *arena)
{
    array_set_units(info, "", arena);
}

void array_set_units(ArrayInfo *info, const char *units, Arena *arena)
{
    Axes axes = array_axes(info);
    if ((axes.attributes.count == 0 && !*units) || axes_objection(&axes))
        return;
    axes.attributes = (Attributes){0};
    if (*units)
        attributes_add(&axes.attributes, "units", numbers_of_text(units), arena);
    array_set_axes(info, &axes, arena);
}

Label axes_name(const Axes *axes, int index)
{
    Label label = {""};
    if (axes->list[index].name)
        text_append(label.text, sizeof label.text, "%s", axes->list[index].name);
    else
        text_append(label.text, sizeof label.text, "dim_%d", index);
    text_make_one_line(label.text);
    return label;
}

int axes_find(const Axes *axes, const char *name)
{
    for (int i = 0; i < axes->count; i++)
        if (axes->list[i].name && strcmp(axes->list[i].name, name) == 0)
            return i;
    const char *meant = text_same(name, "t") ? "time" : text_same(name, "c") ? "channel" : name;
    for (int pass = 0; pass < 2; pass++)
        for (int i = 0; i < axes->count; i++)
            if (text_same(axes_name(axes, i).text, pass == 0 ? name : meant))
                return i;
    return -1;
}

Label axes_label(const Axes *axes)
{
    Label label = {""};
    bool named = false;
    for (int i = 0; i < axes->count; i++) {
        text_append(label.text, sizeof label.text, "%s%s", i ? ", " : "", axes_name(axes, i).text);
        named |= axes->list[i].name != NULL;
    }
    return named ? label : (Label){""};
}

int axes_place_of(const Axes *axes, int64_t id)
{
    for (int i = 0; i < axes->count && id != 0; i++)
        if (axes->list[i].id == id)
            return i;
    return -1;
}

int axes_placed(const Axes *axes)
{
    const Placement *placement = axes->placement;
    int count = 0, last = axes->count - 1 - axes->has_channels;
    while (placement && count < placement->count && count <= last &&
           axes->list[last - count].id == placement->ids[count])
        count++;
    return count;
}

void axes_remove(Axes *axes, int index)
{
    axes->has_channels &= index != axes->count - 1;
    memmove(axes->list + index, axes->list + index + 1, (--axes->count - index) * sizeof *axes->list);
}

void axes_insert(Axes *axes, int index, Dimension dimension)
{
    assert(axes->count < MAX_AXES);
    memmove(axes->list + index + 1, axes->list + index, (axes->count++ - index) * sizeof *axes->list);
    axes->list[index] = dimension;
}

Label array_shape_label(const ArrayInfo *info)
{
    Axes axes = array_axes(info);
    Label label = {""};
    for (int i = 0; i < axes.count; i++)
        text_append(label.text, sizeof label.text, "%s%" PRId64, i ? " x " : "", axes.list[i].length);
    return axes.count ? label : (Label){"scalar"};
}

Label array_index_label(const ArrayInfo *info, int64_t index)
{
    Axes axes = array_axes(info);
    int64_t at[MAX_AXES];
    for (int i = axes.count - 1; i >= 0; i--) {
        at[i] = index % axes.list[i].length;
        index /= axes.list[i].length;
    }
    Label label = {"["};
    for (int i = 0; i < axes.count; i++)
        text_append(label.text, sizeof label.text, "%s%" PRId64, i ? ", " : "", at[i]);
    text_append(label.text, sizeof label.text, "]");
    return label;
}
