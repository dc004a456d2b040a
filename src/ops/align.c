#include "ops/align.h"

enum { UNMATCHED = -1 };

static bool same_name(const Dimension *a, const Dimension *b)
{
    return a->name && b->name && strcmp(a->name, b->name) == 0;
}

/* "12 x 5 x 90 x 180: time, lev, lat, lon" */
static const char *describe(const StepBuilder *builder, const ArrayInfo *info)
{
    Axes axes = array_axes(info);
    Label names = axes_label(&axes);
    return arena_format(builder->arena, "%s%s%s", array_shape_label(info).text, *names.text ? ": " : "", names.text);
}

/* Sets the place among the frame axes of `base` of each of its own. Returns one that has none, or UNMATCHED. */
static int match_frames(const Axes *own, const Axes *base, int *places)
{
    enum { BY_ID, BY_NAME, FROM_THE_RIGHT, WAYS };
    int count = axes_frame_count(own), room = axes_frame_count(base);
    bool taken[MAX_AXES] = {false};
    for (int i = 0; i < count; i++)
        places[i] = UNMATCHED;
    for (int way = 0; way < WAYS; way++)
        for (int i = 0; i < count; i++)
            for (int k = 0; k < room && places[i] == UNMATCHED; k++) {
                const Dimension *a = &own->list[i], *b = &base->list[k];
                bool meets = way == BY_ID     ? a->id != 0 && a->id == b->id
                             : way == BY_NAME ? same_name(a, b)
                                              : count - i == room - k && !(a->name && b->name);
                if (meets && !taken[k]) {
                    places[i] = k;
                    taken[k] = true;
                }
            }
    for (int i = 0; i < count; i++)
        if (places[i] == UNMATCHED && own->list[i].length != 1)
            return i;
    return UNMATCHED;
}

/* Rows and columns meet by position, so one that is named as another dimension of `base` would be misplaced. */
static int find_misplaced(const Axes *own, const Axes *base)
{
    int first = axes_frame_count(own), shift = axes_frame_count(base) - first;
    if (own->count == 1)
        shift = base->count - 1;
    for (int i = first; i < own->count - own->has_channels; i++)
        for (int k = 0; k < base->count && own->list[i].length > 1; k++)
            if (same_name(&own->list[i], &base->list[k]) && !same_name(&own->list[i], &base->list[i + shift]))
                return i;
    return UNMATCHED;
}

/* An operand among the others. */
typedef struct Match {
    Operand *operand;
    const char *name;
    Axes axes;
    int places[MAX_FRAME_AXES];
} Match;

/* `frames` starts as the axes of `base`. If it `widens`, those of length 1 become the operand's. */
static bool match(const StepBuilder *builder, const char *key, Match *own, const ArrayInfo *base, Axes *frames,
                  bool widens)
{
    const Axes settled = array_axes(base);
    own->axes = array_axes(own->operand->info);
    int wrong = match_frames(&own->axes, &settled, own->places);
    const char *cause = "matches none of the frame axes";
    /* A factor's rows and columns are not the product's. */
    if (wrong == UNMATCHED && !builder->task.action) {
        wrong = find_misplaced(&own->axes, &settled);
        cause = "lies elsewhere; transpose it, or keep its axes by selecting ranges";
    }
    for (int i = 0; wrong == UNMATCHED && i < axes_frame_count(&own->axes); i++) {
        const Dimension *dimension = &own->axes.list[i];
        if (dimension->length == 1)
            continue;
        Dimension *met = &frames->list[own->places[i]];
        if (met->length == 1 && widens)
            *met = *dimension;
        if (met->length != dimension->length) {
            wrong = i;
            cause = "meets one of another length";
        }
    }
    return wrong == UNMATCHED ||
           section_refuse(builder->section, key, "[%s] cannot broadcast %s (%s) with (%s): its dimension %s %s",
                          builder->section->name, own->name, describe(builder, own->operand->info),
                          describe(builder, base), axes_name(&own->axes, wrong).text, cause);
}

static bool repeat(const StepBuilder *builder, const char *key, const Match *own, const Axes *frames)
{
    int had = axes_frame_count(&own->axes), count = axes_frame_count(frames);
    if (own->operand->info->frames == 1)
        return true;
    const Rearrangement plain = rearrangement_of(&own->axes);
    Rearrangement repeated = {.count = count + plain.count - had};
    Axes axes = own->axes;
    axes.count = repeated.count;
    for (int k = 0; k < count; k++) {
        axes.list[k] = frames->list[k];
        repeated.tracks[k] = (Track){frames->list[k].length, 0, AXIS_FRAMES};
    }
    bool moves = had != count;
    for (int i = 0; i < plain.count; i++) {
        int place = i < had ? own->places[i] : i - had + count;
        bool stays = place != UNMATCHED && (i >= had || plain.tracks[i].length == frames->list[place].length);
        moves |= !stays || place != i;
        if (stays) {
            axes.list[place] = own->axes.list[i];
            repeated.tracks[place] = plain.tracks[i];
        }
    }
    ArrayInfo info = *own->operand->info;
    return !moves || (builder_give_axes(builder, key, &info, &axes) &&
                      builder_rearrange_operand(builder, own->operand, &repeated, &info));
}

static int count_frame_axes(const ArrayInfo *info)
{
    Axes axes = array_axes(info);
    return axes_frame_count(&axes);
}

bool align_operands(StepBuilder *builder, const char *key, const char *const *names)
{
    const ArrayInfo *base = NULL;
    for (int i = 0, most = 1; i < builder->operand_count; i++)
        if (count_frame_axes(builder->operands[i].info) > most) {
            base = builder->operands[i].info;
            most = count_frame_axes(base);
        }
    if (!base)
        return true;
    Match matches[MAX_INPUTS];
    Axes frames = array_axes(base);
    int count = builder->operand_count;
    for (int i = 0; i < count; i++) {
        matches[i] = (Match){.operand = &builder->operands[i], .name = names[i]};
        if (!match(builder, key, &matches[i], base, &frames, true))
            return false;
    }
    for (int i = 0; i < count; i++)
        if (!repeat(builder, key, &matches[i], &frames))
            return false;
    return true;
}

bool align_operand_to(const StepBuilder *builder, const char *key, Operand *operand, const ArrayInfo *result)
{
    Axes frames = array_axes(result);
    Match own = {.operand = operand, .name = key};
    if (axes_frame_count(&frames) <= 1 && count_frame_axes(operand->info) <= 1)
        return true;
    return match(builder, key, &own, result, &frames, false) && repeat(builder, key, &own, &frames);
}

static bool same_places(const Numbers *a, const Numbers *b)
{
    if (a->count != b->count || number_type_same(a->type, b->type) || a->type.kind == NUMBER_TEXT ||
        b->type.kind == NUMBER_TEXT)
        return numbers_same(a, b);
    bool narrow = number_type_same(a->type, number_type_of(TYPE_FLOAT32)) ||
                  number_type_same(b->type, number_type_of(TYPE_FLOAT32));
    Type type = narrow ? TYPE_FLOAT32 : TYPE_FLOAT64;
    for (int64_t i = 0; i < a->count; i++)
        if (real_round(type, numbers_at(a, i)) != real_round(type, numbers_at(b, i)))
            return false;
    return true;
}

static void check_dimension(const StepBuilder *builder, const Axes *a, int in_a, const Axes *b, int in_b)
{
    const Coordinate *first = axes_coordinate_of(a, in_a), *second = axes_coordinate_of(b, in_b);
    if (first && second && same_name(&a->list[in_a], &b->list[in_b]) && a->list[in_a].id != b->list[in_b].id &&
        !same_places(&first->values, &second->values) && error_ok(builder->arena->error))
        log_warning(builder->log,
                    "%s: the arrays of [%s] have different coordinates along %s, and are combined by position",
                    builder->section->origin, builder->section->name, axes_name(a, in_a).text);
}

void align_check_coordinates(const StepBuilder *builder, const ArrayInfo *a, const ArrayInfo *b)
{
    const Axes first = array_axes(a), second = array_axes(b);
    for (int i = 0; i < first.count; i++)
        for (int k = 0; k < second.count; k++)
            if (first.list[i].length == second.list[k].length)
                check_dimension(builder, &first, i, &second, k);
}

/* How much is known of a dimension. */
static int renown(const Axes *axes, int index)
{
    bool placed = axes->count - axes->has_channels - index <= axes_placed(axes);
    return 4 * (axes_coordinate_of(axes, index) != NULL) + 2 * placed + (axes->list[index].name != NULL);
}

/* Which of an operand's dimensions lies along this one of the result, or UNMATCHED. */
static int find_along(const Axes *own, const Axes *result, int index)
{
    int frames = axes_frame_count(result), own_frames = axes_frame_count(own), place = index - frames + own_frames;
    if (own->count == 1)
        place = index == result->count - 1 ? 0 : UNMATCHED;
    else if (index < frames && own_frames != frames)
        place = UNMATCHED;
    return place >= 0 && place < own->count && own->list[place].length == result->list[index].length ? place
                                                                                                     : UNMATCHED;
}

/* The result's axes, with the best known of the operands' dimensions for its frames, or for all. */
static Axes choose_dimensions(const StepBuilder *builder, const ArrayInfo *result, bool all)
{
    ArrayInfo plain = *result;
    plain.axes = NULL;
    for (int i = 0; i < builder->operand_count; i++) {
        const ArrayInfo *info = builder->operands[i].info;
        if (info->frames == result->frames && count_frame_axes(info) > count_frame_axes(&plain))
            plain.axes = info->axes;
    }
    const Axes shape = array_axes(&plain);
    Axes axes = {.count = shape.count, .has_channels = shape.has_channels};
    for (int index = 0; index < (all ? shape.count : axes_frame_count(&shape)); index++) {
        Axes best = {0};
        int chosen = UNMATCHED;
        for (int i = 0; i < builder->operand_count; i++) {
            Axes own = array_axes(builder->operands[i].info);
            int place = find_along(&own, &shape, index);
            if (place == UNMATCHED)
                continue;
            if (chosen != UNMATCHED && all)
                check_dimension(builder, &best, chosen, &own, place);
            if (chosen == UNMATCHED || renown(&own, place) > renown(&best, chosen) ||
                (best.list[chosen].id == 0 && own.list[place].id != 0)) {
                best = own;
                chosen = place;
            }
        }
        axes.list[index] = chosen == UNMATCHED ? (Dimension){.length = shape.list[index].length} : best.list[chosen];
        /* A vector may be broadcast across its own dimension, and no array has one twice. */
        for (int k = 0; k < index; k++)
            if (same_name(&axes.list[k], &axes.list[index]) || axes.list[k].id == axes.list[index].id)
                axes.list[index] = (Dimension){.length = shape.list[index].length};
    }
    return axes;
}

Axes align_frame_axes(const StepBuilder *builder, const ArrayInfo *result)
{
    Axes axes = choose_dimensions(builder, result, false);
    axes.count = axes_frame_count(&axes);
    axes.has_channels = false;
    return axes;
}

/* A single place, such as a chosen level, holds unless the result has that dimension or an operand another place. */
static bool place_holds(const StepBuilder *builder, const Axes *axes, const Coordinate *single)
{
    for (int i = 0; i < axes->count; i++)
        if (axes->list[i].name && strcmp(axes->list[i].name, single->name) == 0)
            return false;
    for (int i = 0; i < axes->coordinate_count; i++)
        if (strcmp(axes->coordinates[i].name, single->name) == 0)
            return false;
    for (int i = 0; i < builder->operand_count; i++) {
        Axes own = array_axes(builder->operands[i].info);
        for (const Coordinate *other = own.coordinates; other && other < own.coordinates + own.coordinate_count;
             other++)
            if (other->count == 0 && strcmp(other->name, single->name) == 0 &&
                !same_places(&other->values, &single->values))
                return false;
    }
    return true;
}

void align_adopt(const StepBuilder *builder, Axes *axes)
{
    for (int i = 0; i < builder->operand_count; i++) {
        Axes own = array_axes(builder->operands[i].info);
        axes_adopt(axes, &own, builder->arena);
    }
    for (int i = 0; i < builder->operand_count; i++) {
        Axes own = array_axes(builder->operands[i].info);
        for (int k = 0; k < own.coordinate_count; k++)
            if (own.coordinates[k].count == 0 && place_holds(builder, axes, &own.coordinates[k]))
                axes_add_coordinate(axes, &own.coordinates[k], builder->arena);
    }
}

void align_name_result(const StepBuilder *builder, ArrayInfo *result)
{
    if (array_is_too_large(result))
        return;
    Axes axes = choose_dimensions(builder, result, true);
    align_adopt(builder, &axes);
    array_set_axes(result, &axes, builder->arena);
}
