#include "ops/shape/excerpt.h"

#include "ops/dimensions.h"

#include <ctype.h>
#include <stdlib.h>

typedef struct Span {
    int64_t first, step, count;
    bool single; /* one index, not a range */
} Span;

typedef struct Choice {
    const char *key; /* that made it, or NULL */
    Span span;
} Choice;

bool excerpt_scan_index(const char **cursor, int64_t *index)
{
    char *end = NULL;
    int64_t value = strtoll(*cursor, &end, 10);
    bool found = end != *cursor;
    if (found)
        *index = clamp(value, -2 * MAX_ELEMENTS, 2 * MAX_ELEMENTS);
    for (*cursor = end; isspace((unsigned char)**cursor);)
        ++*cursor;
    return found;
}

/* "7", "100:200", ":-1", "::2" and so on, as in Python. */
static bool parse_span(const char *text, int64_t length, Span *span)
{
    int64_t values[] = {0, 0, 1};
    bool given[COUNT_OF(values)] = {false};
    int parts = 0;
    for (; parts == 0 || (parts < COUNT_OF(values) && *text == ':'); parts++) {
        text += parts > 0;
        given[parts] = excerpt_scan_index(&text, &values[parts]);
    }
    int64_t first = values[0] + (values[0] < 0 ? length : 0), end = values[1] + (values[1] < 0 ? length : 0);
    int64_t step = values[2], low = step < 0 ? -1 : 0, high = length + low;
    if (*text || step == 0 || (parts == 1 && !given[0]))
        return false;
    if (parts == 1) {
        *span = (Span){first, 1, first >= 0 && first < length, true};
        return true;
    }
    first = given[0] ? clamp(first, low, high) : step < 0 ? high : low;
    end = given[1] ? clamp(end, low, high) : step < 0 ? low : high;
    *span = (Span){first, step, divide_up(greatest(step < 0 ? first - end : end - first, 0), llabs(step)), false};
    return true;
}

/* `text` lies in `item`, which messages show. */
static bool read_span(const Section *section, const char *key, const char *item, const char *text, int64_t length,
                      Span *span)
{
    if (!parse_span(text, length, span))
        return section_refuse(section, key,
                              "%s in [%s] must be an index or a range such as 100:200 or ::2, not '%.80s'", key,
                              section->name, item);
    if (span->count <= 0)
        return section_refuse(section, key, "%s = %.80s in [%s] selects nothing: the input has %lld", key, item,
                              section->name, (long long)length);
    return true;
}

static bool claim(const Section *section, const char *key, const Axes *axes, int index, Choice *choices)
{
    if (choices[index].key && strcmp(choices[index].key, key) == 0)
        return section_refuse(section, key, "%s in [%s] names %s twice", key, section->name,
                              axes_name(axes, index).text);
    if (choices[index].key)
        return section_refuse(section, key, "%s and %s in [%s] both choose from %s", choices[index].key, key,
                              section->name, axes_name(axes, index).text);
    choices[index].key = key;
    return true;
}

static int find_named(const Section *section, const Axes *axes, const char *item)
{
    size_t length = strcspn(item, "=");
    while (length > 0 && isspace((unsigned char)item[length - 1]))
        length--;
    const char *name = arena_text(section->arena, item, length);
    Dimensions found = dimensions_find(section, "select", axes, name);
    if (found.count > 1)
        section_refuse(section, "select",
                       "select in [%s] takes one dimension at a time, and the frames are %d; the key frames counts "
                       "them together",
                       section->name, found.count);
    return found.count == 1 ? found.first : -1;
}

static bool read_select(const Section *section, const ArrayInfo *input, const Axes *axes, Choice *choices)
{
    const Entry *entry = section_entry(section, "select");
    for (int i = 0; entry && i < entry->item_count; i++) {
        const char *item = entry->items[i], *equals = strchr(item, '=');
        if (!equals != !strchr(entry->items[0], '='))
            return section_refuse(section, "select", "select in [%s] goes by name or by position, and not both",
                                  section->name);
        if (!equals && i == axes->count)
            return section_refuse(section, "select",
                                  "select in [%s] has %d items, and its input (%s) has %d dimensions", section->name,
                                  entry->item_count, array_shape_label(input).text, axes->count);
        int index = equals ? find_named(section, axes, item) : i;
        Span span = {0};
        if (index < 0 ||
            !read_span(section, "select", item, equals ? equals + 1 : item, axes->list[index].length, &span))
            return false;
        /* By position, a whole range only holds the place for the next. */
        if (!equals && !span.single && span.step == 1 && span.count == axes->list[index].length)
            continue;
        if (!claim(section, "select", axes, index, choices))
            return false;
        choices[index].span = span;
    }
    return true;
}

/* Makes one dimension of the frame axes, from which nothing else may choose. */
static bool flatten_frames(const Section *section, const ArrayInfo *input, Axes *axes, Choice *choices)
{
    int count = axes_frame_count(axes);
    for (int i = 0; i < count; i++)
        if (!claim(section, "frames", axes, i, choices))
            return false;
    for (int i = 0; i < count; i++)
        axes_remove(axes, 0);
    axes_insert(axes, 0, dimension_new(NULL, input->frames));
    memmove(choices + 1, choices + count, (axes->count - 1) * sizeof *choices);
    choices[0].key = NULL;
    return true;
}

static bool read_axis_key(const Section *section, const ArrayInfo *input, Axis axis, Axes *axes, Choice *choices)
{
    const char *key = axis_word(axis), *text = section_text(section, key);
    if (!text)
        return true;
    Dimensions found = dimensions_of(axes, axis);
    if (found.count > 1 && !flatten_frames(section, input, axes, choices))
        return false;
    Span span = {0};
    if (!read_span(section, key, text, text, found.count > 0 ? axes->list[found.first].length : 1, &span))
        return false;
    if (found.count == 0)
        return true;
    if (!claim(section, key, axes, found.first, choices))
        return false;
    span.single &= axis == AXIS_FRAMES || axis == AXIS_CHANNELS;
    choices[found.first].span = span;
    return true;
}

static void apply(Excerpt *excerpt, int index, Span span, Arena *arena)
{
    const Track track = excerpt->rearrangement.tracks[index];
    if (track.axis == AXIS_CHANNELS)
        excerpt->alpha &= span.count % 2 == 0 && span.first + (span.count - 1) * span.step == track.length - 1;
    else if (track.axis != AXIS_FRAMES)
        excerpt->turns |= span.single || span.step < 0;
    rearrangement_slice(&excerpt->rearrangement, index, span.first, span.step, span.count);
    if (span.single)
        axes_take(&excerpt->axes, index, span.first, arena);
    else
        axes_slice(&excerpt->axes, index, span.first, span.step, span.count, arena);
}

bool excerpt_read(Excerpt *excerpt, const Section *section, const ArrayInfo *input)
{
    *excerpt = (Excerpt){.axes = array_axes(input), .alpha = input->alpha};
    Axes *axes = &excerpt->axes;
    Choice choices[MAX_AXES] = {0};
    if (!read_select(section, input, axes, choices))
        return false;
    for (int axis = AXIS_FRAMES; axis <= AXIS_CHANNELS; axis++)
        if (!read_axis_key(section, input, axis, axes, choices))
            return false;
    excerpt->rearrangement = rearrangement_of(axes);
    for (int i = axes->count - 1; i >= 0; i--)
        if (choices[i].key)
            apply(excerpt, i, choices[i].span, section->arena);
    axes->has_channels &= axes->count >= 3;
    return error_ok(section->arena->error);
}
