/* What becomes of coordinates when their dimensions change. */
#include "core/axes.h"

bool axes_hold(const Axes *axes, const Coordinate *coordinate)
{
    for (int i = 0; i < coordinate->count; i++)
        if (axes_place_of(axes, coordinate->ids[i]) < 0)
            return false;
    return true;
}

const Coordinate *axes_coordinate_named(const Axes *axes, const char *name)
{
    for (int i = 0; i < axes->coordinate_count; i++)
        if (strcmp(axes->coordinates[i].name, name) == 0 && axes_hold(axes, &axes->coordinates[i]))
            return &axes->coordinates[i];
    return NULL;
}

const Coordinate *axes_coordinate_of(const Axes *axes, int index)
{
    const Dimension *dimension = &axes->list[index];
    const Coordinate *found = dimension->name ? axes_coordinate_named(axes, dimension->name) : NULL;
    return found && found->count == 1 && found->ids[0] == dimension->id ? found : NULL;
}

void axes_add_coordinate(Axes *axes, const Coordinate *coordinate, Arena *arena)
{
    Coordinate *list = arena_allocate(arena, (axes->coordinate_count + 1) * sizeof *list);
    int count = 0;
    if (!list)
        return;
    for (int i = 0; i < axes->coordinate_count; i++)
        if (axes_hold(axes, &axes->coordinates[i]))
            list[count++] = axes->coordinates[i];
    list[count] = *coordinate;
    axes->coordinates = list;
    axes->coordinate_count = count + 1;
}

void axes_adopt(Axes *axes, const Axes *other, Arena *arena)
{
    for (int i = 0; i < other->coordinate_count; i++) {
        const Coordinate *coordinate = &other->coordinates[i];
        /* A single level of one operand says nothing of a result that has all levels, or another. */
        if (coordinate->count > 0 && axes_hold(axes, coordinate) && !axes_coordinate_named(axes, coordinate->name))
            axes_add_coordinate(axes, coordinate, arena);
    }
    if (axes_placed(axes) < 2 && other->placement)
        axes->placement = other->placement;
}

/* Which of the coordinate's dimensions it is, or -1. */
static int place_in(const Coordinate *coordinate, int64_t id)
{
    for (int i = 0; i < coordinate->count && id != 0; i++)
        if (coordinate->ids[i] == id)
            return i;
    return -1;
}

/* The values at `count` places along one of its dimensions, which has `length`. */
static Numbers pick(const Coordinate *coordinate, int along, int64_t length, int64_t first, int64_t step, int64_t count,
                    Arena *arena)
{
    const Numbers *all = &coordinate->values;
    int64_t others = all->count / greatest(length, 1), outer = along == 0 ? 1 : others;
    int64_t run = (along == 0 ? others : 1) * all->type.size;
    char *data = arena_allocate(arena, outer * count * run + 1);
    for (int64_t i = 0; data && i < outer * count; i++)
        memcpy(data + i * run, (const char *)all->data + (i / count * length + first + i % count * step) * run, run);
    return (Numbers){all->type, data ? others * count : 0, data};
}

static void cut(Axes *axes, int index, int64_t first, int64_t step, int64_t count, bool drops, Arena *arena)
{
    const Axes before = *axes;
    const Dimension *old = &before.list[index];
    Dimension made = dimension_new(old->name, count);
    made.spacing = old->spacing * fabs((double)step);
    made.unit = old->unit;
    axes->list[index] = made;
    if (drops)
        axes_remove(axes, index);
    for (int i = 0; i < before.coordinate_count; i++) {
        Coordinate coordinate = before.coordinates[i];
        int along = place_in(&coordinate, old->id);
        if (along < 0 || !axes_hold(&before, &coordinate))
            continue;
        coordinate.values = pick(&coordinate, along, old->length, first, step, count, arena);
        coordinate.ids[along] = drops ? coordinate.ids[--coordinate.count] : made.id;
        axes_add_coordinate(axes, &coordinate, arena);
    }
}

void axes_slice(Axes *axes, int index, int64_t first, int64_t step, int64_t count, Arena *arena)
{
    if (count != axes->list[index].length || (step != 1 && count > 1))
        cut(axes, index, first, step, count, false, arena);
}

void axes_take(Axes *axes, int index, int64_t place, Arena *arena)
{
    cut(axes, index, place, 1, 1, true, arena);
}

/* The mean of a whole number of places, and otherwise the value on the line through the two nearest to the middle. */
static double value_over(const Numbers *values, double start, double width)
{
    if (width == floor(width) && start + width <= (double)values->count) {
        double sum = 0;
        for (int64_t i = (int64_t)start; i < (int64_t)(start + width); i++)
            sum += numbers_at(values, i);
        return sum / width;
    }
    if (values->count == 1)
        return numbers_at(values, 0);
    double middle = start + (width - 1) / 2;
    int64_t before = clamp((int64_t)floor(middle), 0, values->count - 2);
    double low = numbers_at(values, before);
    return low + (middle - (double)before) * (numbers_at(values, before + 1) - low);
}

/* Coordinates of two dimensions are dropped: a mean of longitudes across the date line would be wrong. */
void axes_resample(Axes *axes, int index, double width, int64_t count, Arena *arena)
{
    const Axes before = *axes;
    const Dimension *old = &before.list[index];
    if (width == 1 && count == old->length)
        return;
    Dimension made = dimension_new(old->name, count);
    made.spacing = old->spacing * width;
    made.unit = old->unit;
    axes->list[index] = made;
    for (int i = 0; i < before.coordinate_count && old->length > 0; i++) {
        Coordinate coordinate = before.coordinates[i];
        double *values = coordinate.count == 1 && place_in(&coordinate, old->id) == 0
                             ? arena_allocate(arena, count * sizeof *values + 1)
                             : NULL;
        if (!values)
            continue;
        for (int64_t place = 0; place < count; place++)
            values[place] = value_over(&coordinate.values, (double)place * width, width);
        coordinate.values = (Numbers){number_type_of(TYPE_FLOAT64), count, values};
        coordinate.ids[0] = made.id;
        axes_add_coordinate(axes, &coordinate, arena);
    }
}
