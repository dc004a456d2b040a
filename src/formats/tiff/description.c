#include "formats/tiff/description.h"

#include <inttypes.h>

enum { UNKNOWN = -1 };

/* The array's frame axes as time, z and channel. */
typedef struct Hyperstack {
    int count, order[HYPER_COUNT]; /* the slowest first, and those that it lacks last */
    Dimension sizes[HYPER_COUNT];
} Hyperstack;

static int recognise(const char *name)
{
    static const char *const NAMES[][8] = {[HYPER_TIME] = {"time", "t"},
                                           [HYPER_Z] = {"z", "depth", "height", "lev", "level", "plev", "slice"},
                                           [HYPER_CHANNEL] = {"channel", "channels", "c", BAND_AXIS}};
    for (int which = 0; which < HYPER_COUNT && name; which++)
        for (const char *const *word = NAMES[which]; *word; word++)
            if (text_same(name, *word))
                return which;
    return UNKNOWN;
}

/* Axes with other names take the places that are left. Readers drop an axis of length 1, so none may be. */
static bool find_hyperstack(const Axes *axes, Hyperstack *stack)
{
    bool taken[HYPER_COUNT] = {0};
    *stack = (Hyperstack){.count = axes_frame_count(axes), .sizes = {{1}, {1}, {1}}};
    if (stack->count > HYPER_COUNT)
        return false;
    for (int i = 0; i < HYPER_COUNT; i++) {
        int which = i < stack->count ? recognise(axes->list[i].name) : UNKNOWN;
        stack->order[i] = which != UNKNOWN && !taken[which] ? which : UNKNOWN;
        if (stack->order[i] != UNKNOWN)
            taken[which] = true;
    }
    for (int i = 0, next = 0; i < HYPER_COUNT; i++) {
        while (stack->order[i] == UNKNOWN && next < HYPER_COUNT && taken[next])
            next++;
        if (stack->order[i] == UNKNOWN)
            stack->order[i] = next++;
        if (i < stack->count)
            stack->sizes[stack->order[i]] = axes->list[i];
        if (i < stack->count && axes->list[i].length == 1)
            return false;
    }
    return true;
}

/* A unit comes from a file, and must stay a word. */
static bool has_spacing(const Dimension *dimension)
{
    const char *unit = dimension->unit;
    return dimension->spacing > 0 && unit && *unit &&
           !unit[strspn(unit, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ")];
}

static bool suits_imagej(const ArrayInfo *info, const Hyperstack *stack)
{
    for (int i = 1; i < stack->count; i++)
        if (stack->order[i] < stack->order[i - 1])
            return false;
    if (info->channels > 1)
        return info->type == TYPE_UINT8 && info->channels == 3;
    return info->type == TYPE_UINT8 || info->type == TYPE_UINT16 || info->type == TYPE_FLOAT32;
}

static const char *describe_for_imagej(const ArrayInfo *info, const Hyperstack *stack, const Dimension *columns,
                                       Arena *arena)
{
    char text[512] = "ImageJ=1.11a\n";
    const Dimension *z = &stack->sizes[HYPER_Z], *time = &stack->sizes[HYPER_TIME];
    text_append(text, sizeof text, "images=%" PRId64 "\n", info->frames);
    for (int i = HYPER_COUNT - 1; i >= 0; i--)
        if (stack->sizes[i].length > 1)
            text_append(text, sizeof text, "%s=%" PRId64 "\n", HYPER_AXES[i].imagej_key, stack->sizes[i].length);
    if (stack->count > 1)
        text_append(text, sizeof text, "hyperstack=true\n");
    if (stack->sizes[HYPER_CHANNEL].length > 1 && info->channels == 1)
        text_append(text, sizeof text, "mode=grayscale\n");
    if (has_spacing(columns) || has_spacing(z))
        text_append(text, sizeof text, "unit=%.32s\n", has_spacing(columns) ? columns->unit : z->unit);
    if (has_spacing(z) && (!has_spacing(columns) || strcmp(z->unit, columns->unit) == 0))
        text_append(text, sizeof text, "spacing=%.15g\n", z->spacing);
    if (has_spacing(time))
        text_append(text, sizeof text, "finterval=%.15g\ntunit=%.32s\n", time->spacing, time->unit);
    return arena_format(arena, "%s", text);
}

/* OME has a fixed list of units. */
static const char *ome_spacing(const char *name, const Dimension *dimension, Arena *arena)
{
    static const char *const UNITS[][2] = {{"um", "&#181;m"},
                                           {"micron", "&#181;m"},
                                           {"microns", "&#181;m"},
                                           {"nm", "nm"},
                                           {"mm", "mm"},
                                           {"cm", "cm"},
                                           {"m", "m"},
                                           {"s", "s"},
                                           {"sec", "s"},
                                           {"ms", "ms"},
                                           {"min", "min"},
                                           {"h", "h"}};
    for (int i = 0; i < COUNT_OF(UNITS) && has_spacing(dimension); i++)
        if (strcmp(dimension->unit, UNITS[i][0]) == 0)
            return arena_format(arena, " %s=\"%.15g\" %sUnit=\"%s\"", name, dimension->spacing, name, UNITS[i][1]);
    return "";
}

static const char *describe_for_ome(const ArrayInfo *info, const Hyperstack *stack, const Dimension *rows, Arena *arena)
{
    const char *type =
        type_is_float(info->type) ? (info->type == TYPE_FLOAT32 ? "float" : "double") : type_name(info->type);
    int64_t channels = stack->sizes[HYPER_CHANNEL].length;
    enum { CHANNEL_BYTES = 80 };
    char *listed = arena_allocate(arena, channels * CHANNEL_BYTES + 1), *end = listed;
    for (int64_t i = 0; listed && i < channels; i++, end += strlen(end))
        text_append(end, CHANNEL_BYTES, "<Channel ID=\"Channel:0:%" PRId64 "\" SamplesPerPixel=\"%d\"/>", i,
                    info->channels);
    return arena_format(
        arena,
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?><OME xmlns=\"http://www.openmicroscopy.org/Schemas/OME/2016-06\">"
        "<Image ID=\"Image:0\"><Pixels ID=\"Pixels:0\" DimensionOrder=\"XY%c%c%c\" Type=\"%s\" SizeX=\"%" PRId64
        "\" SizeY=\"%" PRId64 "\" SizeZ=\"%" PRId64 "\" SizeC=\"%" PRId64 "\" SizeT=\"%" PRId64
        "\" Interleaved=\"%s\"%s%s%s%s>%s"
        "<TiffData IFD=\"0\" PlaneCount=\"%" PRId64 "\"/></Pixels></Image></OME>",
        HYPER_AXES[stack->order[2]].letter, HYPER_AXES[stack->order[1]].letter, HYPER_AXES[stack->order[0]].letter,
        type, info->columns, info->rows, stack->sizes[HYPER_Z].length, channels * info->channels,
        stack->sizes[HYPER_TIME].length, info->channels > 1 ? "true" : "false",
        ome_spacing("PhysicalSizeX", rows + 1, arena), ome_spacing("PhysicalSizeY", rows, arena),
        ome_spacing("PhysicalSizeZ", &stack->sizes[HYPER_Z], arena),
        ome_spacing("TimeIncrement", &stack->sizes[HYPER_TIME], arena), listed ? listed : "", info->frames);
}

static const char *describe_for_tifffile(const Axes *axes, bool banded, Arena *arena)
{
    char text[256] = "{\"shape\": [", letters[MAX_AXES + 1] = "";
    int frames = axes_frame_count(axes);
    for (int i = 0; i < axes->count; i++) {
        int which = recognise(axes->list[i].name);
        text_append(text, sizeof text, "%s%" PRId64, i ? ", " : "", axes->list[i].length);
        letters[i] = (char)(i >= frames ? "YXS"[i - frames] : which == UNKNOWN ? 'Q' : HYPER_AXES[which].letter);
    }
    return arena_format(arena, "%s], \"axes\": \"%s\"}", text, banded ? "SYX" : letters);
}

const char *tiff_describe(const ArrayInfo *info, bool banded, bool is_big, Arena *arena)
{
    Axes axes = array_axes(info);
    Hyperstack stack;
    int frames = axes_frame_count(&axes);
    bool spaced = axes.count > 1 && has_spacing(&axes.list[frames + 1]);
    bool plain = !spaced && (frames == 0 || (frames == 1 && recognise(axes.list[0].name) == UNKNOWN));
    if (plain || banded || !find_hyperstack(&axes, &stack))
        return describe_for_tifffile(&axes, banded, arena);
    return !is_big && suits_imagej(info, &stack) ? describe_for_imagej(info, &stack, &axes.list[frames + 1], arena)
                                                 : describe_for_ome(info, &stack, &axes.list[frames], arena);
}
