/* How a TIFF's pages make arrays: as ImageJ, tifffile or OME describes them, or else those of one kind as a stack. */
#include "formats/tiff/input.h"

#include <jansson.h>
#include <stdlib.h>

enum { MOST_KINDS = 1024 };

static bool same_kind(const Page *a, const Page *b)
{
    return memcmp(&a->kind, &b->kind, sizeof a->kind) == 0;
}

/* Previews count only in a file that has nothing else. */
static int group_by_kind(const Page *pages, int page_count, Series **series, const Source *source, Arena *arena)
{
    bool all_previews = true;
    int count = 0;
    for (int i = 0; i < page_count; i++)
        all_previews &= pages[i].is_preview;
    for (int i = 0; i < page_count && error_ok(arena->error); i++) {
        if (pages[i].is_preview && !all_previews)
            continue;
        int place = 0;
        while (place < count && !same_kind(&pages[(*series)[place].pages[0]], &pages[i]))
            place++;
        if (place == MOST_KINDS)
            return error_set(arena->error, STATUS_FAILED, "%s has pages of more than %d sizes, which is the limit",
                             source->label, MOST_KINDS);
        if (place == count && !(*series = arena_grow(arena, *series, count++, sizeof **series)))
            return 0;
        Series *own = &(*series)[place];
        int *members = arena_grow(arena, (void *)own->pages, (int)own->count, sizeof *members);
        if (!members)
            return 0;
        members[own->count++] = i;
        own->pages = members;
        own->axes = (Axes){.count = own->count > 1, .list = {dimension_new(NULL, own->count)}};
    }
    return count;
}

/* Whether more planes may lie after a page's own. Programs that cut a page out of a stack keep its description. */
static bool has_sequel(const Page *page, const Source *source)
{
    const PageKind *kind = &page->kind;
    double end = (double)page->values + (double)kind->rows * kind->columns * kind->samples * kind->bits / 8;
    double file_bytes = (double)source->files.own.file->seen.st_size;
    bool directory_follows = page->directory > page->values && (double)page->directory < 2 * end - (double)page->values;
    return page->values && end < file_bytes && !directory_follows;
}

/* Gives the series these axes, if it has the planes for them. Otherwise returns false. */
static bool take_axes(Series *series, const Axes *axes, const Page *first, const Source *source)
{
    double planes = 1;
    for (int i = 0; i < axes->count; i++)
        planes *= (double)axes->list[i].length;
    bool follows_on = planes > 1 && series->count == 1 && has_sequel(first, source) && planes <= (double)MAX_ELEMENTS;
    if (planes != (double)series->count && !follows_on)
        return false;
    series->axes = *axes;
    series->follows_on = follows_on;
    series->count = (int64_t)planes;
    return true;
}

/* The rest of the line that starts with "key=", or nothing. */
static Label imagej_value(const char *description, const char *key)
{
    Label value = {""};
    for (const char *line = strchr(description, '\n'); line && !*value.text; line = strchr(line, '\n'))
        if (strncmp(++line, key, strlen(key)) == 0 && line[strlen(key)] == '=')
            text_append(value.text, sizeof value.text, "%.*s", (int)strcspn(line + strlen(key) + 1, "\r\n"),
                        line + strlen(key) + 1);
    return value;
}

static int64_t imagej_count(const char *description, const char *key)
{
    return clamp(strtoll(imagej_value(description, key).text, NULL, 10), 1, INT32_MAX);
}

static void set_spacing(Dimension *dimension, double spacing, const char *unit, Arena *arena)
{
    if (!(spacing > 0 && isfinite(spacing)) || !*unit)
        return;
    dimension->spacing = spacing;
    dimension->unit = strcmp(unit, "\\u00B5m") == 0 ? "um" : arena_format(arena, "%s", unit);
}

/* That is also how ImageJ keeps signed integers. Function 0 is a straight line. */
static void warn_of_calibration(const char *description, Source *source)
{
    Label function = imagej_value(description, "cf");
    double offset = strtod(imagej_value(description, "c0").text, NULL);
    double scale = strtod(imagej_value(description, "c1").text, NULL);
    if (!*function.text || source->options.raw)
        return;
    if (strcmp(function.text, "0") != 0)
        source_warn(source, "its ImageJ calibration curve is not applied");
    else if (offset != 0 || scale != 1)
        source_warn(source, "it is read as stored, and ImageJ shows value * %.9g + %.9g", scale, offset);
}

static bool read_imagej(const char *description, TIFF *tiff, Series *series, const Page *first, Source *source,
                        Error *error)
{
    Label unit = imagej_value(description, "unit"), time_unit = imagej_value(description, "tunit");
    Label order = imagej_value(description, "order");
    if (strlen(order.text) != HYPER_COUNT || !strchr(order.text, 'c') || !strchr(order.text, 'z') ||
        !strchr(order.text, 't'))
        order = (Label){"czt"};
    Axes axes = {0};
    for (int i = HYPER_COUNT - 1; i >= 0; i--) {
        int which = (int)(strchr("tzc", order.text[i]) - "tzc");
        Dimension dimension =
            dimension_new(HYPER_AXES[which].name, imagej_count(description, HYPER_AXES[which].imagej_key));
        if (which == HYPER_Z)
            set_spacing(&dimension, strtod(imagej_value(description, "spacing").text, NULL), unit.text, source->arena);
        if (which == HYPER_TIME)
            set_spacing(&dimension, strtod(imagej_value(description, "finterval").text, NULL),
                        *time_unit.text ? time_unit.text : "s", source->arena);
        /* Some programs count the samples of a pixel as its channels. */
        if (dimension.length > 1 && !(which == HYPER_CHANNEL && first->planar))
            axes.list[axes.count++] = dimension;
    }
    float across = 0, down = 0;
    if (TIFFGetField(tiff, TIFFTAG_XRESOLUTION, &across) && TIFFGetField(tiff, TIFFTAG_YRESOLUTION, &down)) {
        set_spacing(&series->column, 1.0 / across, unit.text, source->arena);
        set_spacing(&series->row, 1.0 / down, unit.text, source->arena);
    }
    warn_of_calibration(description, source);
    int64_t images = imagej_count(description, "images");
    if (axes.count > 0 && take_axes(series, &axes, first, source))
        return true;
    Axes stack = {.count = images > 1, .list = {dimension_new(NULL, images)}};
    if (!take_axes(series, &stack, first, source) && images > series->count && series->count > 1)
        return tiff_fail(source, "it has fewer pages than its ImageJ description says", error);
    if (images > series->count)
        source_warn(source, "it has one page, and its ImageJ description is that of a stack");
    else if (axes.count > 0)
        source_warn(source, "its ImageJ description does not match its pages, so they are read as a plain stack");
    return true;
}

static const char *name_of_letter(char letter)
{
    for (int i = 0; i < HYPER_COUNT; i++)
        if (HYPER_AXES[i].letter == letter)
            return HYPER_AXES[i].name;
    return NULL;
}

/* The shape ends in that of a page, and what comes before is ours. */
static void read_tifffile(const char *description, Series *series, const Page *first, const Source *source)
{
    json_t *root = json_loads(description, 0, NULL), *shape = json_object_get(root, "shape");
    const char *letters = json_string_value(json_object_get(root, "axes"));
    int64_t count = (int64_t)json_array_size(shape);
    double page = (double)first->kind.rows * first->kind.columns * first->kind.samples, tail = 1;
    bool named = letters && (int64_t)strlen(letters) == count;
    for (int taken = 0; count > 0 && (tail < page || taken < 2); taken++)
        tail *= json_number_value(json_array_get(shape, --count));
    Axes axes = {.count = (int)least(count, MAX_FRAME_AXES)};
    for (int i = 0; i < axes.count; i++)
        axes.list[i] = dimension_new(named ? name_of_letter(letters[i]) : NULL,
                                     greatest(json_integer_value(json_array_get(shape, i)), 0));
    if (tail == page && count == axes.count)
        take_axes(series, &axes, first, source);
    json_decref(root);
}

static bool are_alike(const Series *series, int count, const Page *pages)
{
    for (const Series *own = series; own < series + count; own++)
        for (int64_t i = 0; i < own->count; i++)
            if (!same_kind(&pages[own->pages[0]], &pages[own->pages[i]]))
                return false;
    return true;
}

static bool has_mask(const Page *pages, int page_count)
{
    for (int i = 1; i < page_count; i++)
        if (pages[i].is_preview && pages[i].kind.photometric == PHOTOMETRIC_MASK)
            return true;
    return false;
}

int tiff_find_series(TIFF *tiff, const Page *pages, int page_count, Series **series, Source *source, Arena *arena)
{
    const char *description = tiff_read_text(tiff, TIFFTAG_IMAGEDESCRIPTION);
    bool is_ome = strstr(description, "<OME") || strstr(description, ":OME ");
    int count = is_ome ? ome_find_series(description, page_count, series, source, arena) : 0;
    if (count > 0 && are_alike(*series, count, pages))
        return count;
    if (is_ome)
        source_warn(source, "its OME description also speaks of other files, or does not match its pages, so they are "
                            "read as a plain stack");
    if (has_mask(pages, page_count) && !source->options.raw)
        source_warn(source, "its mask is not applied, so masked pixels are read as they are stored");
    *series = NULL;
    count = group_by_kind(pages, page_count, series, source, arena);
    if (count == 0 || (*series)->pages[0] != 0)
        return count;
    if (strncmp(description, "ImageJ=", strlen("ImageJ=")) == 0 &&
        !read_imagej(description, tiff, *series, pages, source, arena->error))
        return 0;
    if (*description == '{')
        read_tifffile(description, *series, pages, source);
    return count;
}
