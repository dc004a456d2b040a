#include "core/joining.h"

Rect joining_rect(Axis along, Rect rect, int64_t first, int64_t end)
{
    if (along == AXIS_FRAMES)
        return rect_with_frames(rect, first, end);
    if (along == AXIS_ROWS)
        return rect_with_rows(rect, first, end);
    return along == AXIS_COLUMNS ? rect_with_columns(rect, first, end) : rect;
}

Rect joining_moved(Axis along, Rect rect, int64_t distance)
{
    rect.frame -= along == AXIS_FRAMES ? distance : 0;
    rect.row -= along == AXIS_ROWS ? distance : 0;
    rect.column -= along == AXIS_COLUMNS ? distance : 0;
    return rect;
}

/* The narrowest that holds both, as in NumPy. */
static Type common_type(Type a, Type b)
{
    if (a == b)
        return a;
    if (type_is_float(a) || type_is_float(b))
        return type_as_float(a) == TYPE_FLOAT32 && type_as_float(b) == TYPE_FLOAT32 ? TYPE_FLOAT32 : TYPE_FLOAT64;
    if (a == TYPE_UINT8 || b == TYPE_UINT8)
        return a == TYPE_UINT8 ? b : a;
    return TYPE_INT32;
}

/* The dimension that grows, or -1 if it is a new one. */
static int joined_axis(Axis along, const Axes *axes)
{
    Dimensions own = dimensions_of(axes, along);
    return own.count > 0 ? own.first : -1;
}

static bool same_attributes(Attributes a, Attributes b, const char *const *names)
{
    for (; *names; names++) {
        const Numbers *x = attributes_find(a, *names), *y = attributes_find(b, *names);
        if ((x || y) && !(x && y && numbers_same(x, y)))
            return false;
    }
    return true;
}

static const char *const MEANING[] = {"units", "calendar", "scale_factor", "add_offset", NULL};

/* Its room doubles, so that many parts take time in proportion. */
static void append(Numbers *all, const Numbers *more, Arena *arena)
{
    int64_t room = 1, count = all->count + more->count;
    while (room < all->count)
        room *= 2;
    char *data = (char *)all->data;
    if (count > room || all->count == 0) {
        while (room < count)
            room *= 2;
        data = arena_allocate(arena, room * all->type.size);
        if (data && all->count > 0)
            memcpy(data, all->data, numbers_bytes(all));
    }
    if (data) {
        memcpy(data + numbers_bytes(all), more->data, numbers_bytes(more));
        *all = (Numbers){all->type, count, data};
    }
}

/* Those that lie along the joined dimension first, or are single values where that is new. */
static void begin_coordinates(Joining *joining, const Axes *axes)
{
    int axis = joined_axis(joining->along, axes);
    joining->joined = arena_allocate(joining->arena, axes->coordinate_count * sizeof *joining->joined);
    joining->left_out = arena_allocate(joining->arena, axes->coordinate_count * sizeof *joining->left_out);
    for (int i = 0; joining->joined && i < axes->coordinate_count; i++) {
        const Coordinate *own = &axes->coordinates[i];
        bool grows = axis < 0 ? own->count == 0 && !attributes_find(own->attributes, "grid_mapping_name")
                              : own->count > 0 && own->ids[0] == axes->list[axis].id;
        if (grows && axes_hold(axes, own)) {
            joining->joined[joining->joined_count] = *own;
            joining->joined[joining->joined_count++].values.count = 0;
        } else if (axis >= 0 && own->count > 1 && own->ids[1] == axes->list[axis].id && axes_hold(axes, own)) {
            joining->differs = own->name;
        }
    }
}

static void extend_coordinates(Joining *joining, const Axes *axes)
{
    for (int i = joining->joined_count - 1; i >= 0; i--) {
        Coordinate *all = &joining->joined[i];
        const Coordinate *own = axes_coordinate_named(axes, all->name);
        if (own && own->count == all->count && number_type_same(own->values.type, all->values.type) &&
            same_attributes(own->attributes, all->attributes, MEANING)) {
            append(&all->values, &own->values, joining->arena);
            continue;
        }
        joining->differs = all->name;
        *all = joining->joined[--joining->joined_count];
    }
}

static bool same_placement(const Axes *a, const Axes *b)
{
    if (axes_placed(a) < 2 || axes_placed(b) < 2 || a->placement->words.count != b->placement->words.count)
        return false;
    for (int i = 0; i < a->placement->words.count; i++) {
        const Attribute *word = &a->placement->words.list[i];
        bool is_time = strcmp(word->name, "DATE-OBS") == 0 || strcmp(word->name, "MJD-OBS") == 0;
        if (!is_time && !same_attributes(a->placement->words, b->placement->words, (const char *[]){word->name, NULL}))
            return false;
    }
    return true;
}

static void compare_others(Joining *joining, const Axes *first, const Axes *axes)
{
    int axis = joined_axis(joining->along, first);
    for (int i = 0; i < first->coordinate_count; i++) {
        const Coordinate *known = &first->coordinates[i], *own = axes_coordinate_named(axes, known->name);
        bool is_value = axis >= 0 && !attributes_find(known->attributes, "grid_mapping_name");
        bool apart = (known->count > 0 || is_value) && axes_hold(first, known);
        for (int k = 0; k < known->count; k++)
            apart &= axis < 0 || known->ids[k] != first->list[axis].id;
        if (!apart || !own || numbers_same(&own->values, &known->values))
            continue;
        joining->differs = known->name;
        if (joining->left_out)
            joining->left_out[i] = true;
        for (int k = 0; k < known->count; k++)
            joining->unlike |= 1U << axes_place_of(first, known->ids[k]);
    }
    joining->other_placement |= !same_placement(first, axes);
    joining->other_attributes |= !same_attributes(first->attributes, axes->attributes,
                                                  (const char *[]){"units", "long_name", "standard_name", NULL});
    bool even = axes_frame_count(first) == axes_frame_count(axes);
    for (int i = joining->along == AXIS_FRAMES; i < axes_frame_count(first) && even; i++)
        even = first->list[i].length == axes->list[i].length;
    joining->uneven |= !even;
}

bool joining_add(Joining *joining, const ArrayInfo *part)
{
    Axes axes = array_axes(part);
    if (joining->count == 0) {
        joining->first = *part;
        begin_coordinates(joining, &axes);
    }
    for (Axis axis = AXIS_FRAMES; axis <= AXIS_CHANNELS; axis++)
        if (axis != joining->along && array_length(part, axis) != array_length(&joining->first, axis))
            return false;
    Axes first = array_axes(&joining->first);
    if (joining->count++ > 0)
        compare_others(joining, &first, &axes);
    extend_coordinates(joining, &axes);
    joining->first.type = common_type(joining->first.type, part->type);
    joining->first.alpha &= part->alpha;
    joining->last_alpha = part->alpha;
    joining->length = least(joining->length + array_length(part, joining->along), 2 * MAX_ELEMENTS);
    return true;
}

/* Returns the place of the dimension that has grown. Those that it needs before it are added too. */
static int grow_axes(const Joining *joining, Axes *axes)
{
    int axis = joined_axis(joining->along, axes);
    int64_t inner = 1;
    while (joining->along == AXIS_FRAMES && joining->uneven && axes_frame_count(axes) > 0) {
        axes_remove(axes, 0);
        axis = -1;
    }
    for (int i = 1; joining->along == AXIS_FRAMES && i < axes_frame_count(axes); i++)
        inner *= greatest(axes->list[i].length, 1);
    if (axis >= 0) {
        Dimension old = axes->list[axis];
        axes->list[axis] = dimension_new(old.name, joining->length / inner);
        axes->list[axis].spacing = old.spacing;
        axes->list[axis].unit = old.unit;
        return axis;
    }
    int before = joining->along == AXIS_ROWS ? 0 : joining->along == AXIS_COLUMNS ? 1 : 2;
    while (axes->count < before)
        axes_insert(axes, axes->count, dimension_new(NULL, 1));
    axis = joining->along == AXIS_FRAMES ? 0 : axes->count;
    axes_insert(axes, axis, dimension_new(NULL, joining->length));
    axes->has_channels |= joining->along == AXIS_CHANNELS;
    return axis;
}

static bool is_constant(const Numbers *values)
{
    for (int64_t i = 1; i < values->count; i++)
        if (memcmp(values->data, (const char *)values->data + i * values->type.size, values->type.size) != 0)
            return false;
    return true;
}

/* A single value that all parts share stays one. If just one other is left, as a time is, it names the new dimension.
 */
static void settle_single_values(Joining *joining, Dimension *made)
{
    int varying = 0;
    for (Coordinate *own = joining->joined; own < joining->joined + joining->joined_count; own++)
        if (is_constant(&own->values)) {
            own->values.count = 1;
        } else {
            own->count = 1;
            made->name = varying++ ? NULL : own->name;
        }
}

const char *joining_end(Joining *joining, ArrayInfo *result)
{
    *result = joining->first;
    Axes axes = array_axes(result), first = axes;
    bool is_new = joined_axis(joining->along, &axes) < 0;
    for (int i = 0; i < axes.count; i++)
        if (joining->unlike >> i & 1)
            axes.list[i].id = dimension_new(NULL, 0).id;
    int axis = grow_axes(joining, &axes);
    if (is_new)
        settle_single_values(joining, &axes.list[axis]);
    if (axes_objection(&axes))
        return axes_objection(&axes);
    axes.placement = joining->other_placement ? NULL : axes.placement;
    axes.attributes = joining->other_attributes ? (Attributes){0} : axes.attributes;
    axes.coordinate_count = 0;
    for (int i = 0; i < first.coordinate_count; i++) {
        const Coordinate *own = &first.coordinates[i];
        if (axes_hold(&axes, own) && !(joining->left_out && joining->left_out[i]) &&
            (own->count > 0 || !is_new || attributes_find(own->attributes, "grid_mapping_name")))
            axes_add_coordinate(&axes, own, joining->arena);
    }
    for (int i = 0; i < joining->joined_count && !joining->uneven; i++) {
        Coordinate *own = &joining->joined[i];
        own->ids[0] = axes.list[axis].id;
        int other = own->count > 1 ? axes_place_of(&axes, own->ids[1]) : axis;
        int64_t count = other < 0 ? -1 : axes.list[axis].length * (own->count > 1 ? axes.list[other].length : 1);
        if (own->count == 0 || own->values.count == count)
            axes_add_coordinate(&axes, own, joining->arena);
    }
    array_set_axes(result, &axes, joining->arena);
    if (joining->along == AXIS_CHANNELS)
        result->alpha = joining->last_alpha && result->channels % 2 == 0;
    return NULL;
}
