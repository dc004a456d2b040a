/* OME-TIFF: the XML in the first page says which page is which plane of which image. */
#include "formats/tiff/input.h"

#include <expat.h>
#include <stdlib.h>

enum { NO_PAGE = -1, MOST_IMAGES = 1 << 16 };

/* A TiffData element: some planes in a row, on pages in a row. */
typedef struct Run {
    int64_t page, plane, count;
    bool elsewhere;
} Run;

typedef struct Parse {
    XML_Parser parser;
    const Source *source;
    Arena *arena;
    int page_count;
    const char *uuid; /* of this file */
    Series *series;
    int count;
    int64_t planes; /* of all images so far */
    bool failed;

    /* Of the image in progress. */
    Dimension sizes[HYPER_COUNT];
    int order[HYPER_COUNT]; /* the slowest first */
    int *pages;
    bool in_pixels, in_uuid, counts_samples;
    Run run;
    Label run_uuid;
} Parse;

static const char *find(const char **attributes, const char *name, const char *fallback)
{
    for (; *attributes; attributes += 2)
        if (strcmp(*attributes, name) == 0)
            return attributes[1];
    return fallback;
}

static int64_t find_count(const char **attributes, const char *name, int64_t fallback)
{
    const char *text = find(attributes, name, NULL);
    return text ? clamp(strtoll(text, NULL, 10), 0, INT32_MAX) : fallback;
}

static void give_up(Parse *parse)
{
    parse->failed = true;
    XML_StopParser(parse->parser, XML_FALSE);
}

static void read_spacing(const Parse *parse, Dimension *dimension, const char **attributes, const char *name,
                         const char *usual_unit)
{
    double spacing = strtod(find(attributes, name, "0"), NULL);
    const char *unit = find(attributes, arena_format(parse->arena, "%sUnit", name), usual_unit);
    if (!(spacing > 0 && isfinite(spacing)))
        return;
    dimension->spacing = spacing;
    dimension->unit = strcmp(unit, "\xC2\xB5m") == 0 ? "um" : arena_format(parse->source->arena, "%.32s", unit);
}

static void begin_pixels(Parse *parse, const char **attributes)
{
    const char *order = find(attributes, "DimensionOrder", "");
    parse->series =
        parse->count < MOST_IMAGES ? arena_grow(parse->arena, parse->series, parse->count, sizeof(Series)) : NULL;
    if (!parse->series || parse->in_pixels || strlen(order) != 2 + HYPER_COUNT) {
        give_up(parse);
        return;
    }
    for (int i = 0; i < HYPER_COUNT; i++) {
        const char *place = strchr(order + 2, HYPER_AXES[i].letter);
        parse->sizes[i] = dimension_new(
            HYPER_AXES[i].name, find_count(attributes, arena_format(parse->arena, "Size%c", HYPER_AXES[i].letter), 1));
        if (place)
            parse->order[HYPER_COUNT + 1 - (place - order)] = i;
        else
            give_up(parse);
    }
    Series *series = &parse->series[parse->count++];
    read_spacing(parse, &series->column, attributes, "PhysicalSizeX", "um");
    read_spacing(parse, &series->row, attributes, "PhysicalSizeY", "um");
    read_spacing(parse, &parse->sizes[HYPER_Z], attributes, "PhysicalSizeZ", "um");
    read_spacing(parse, &parse->sizes[HYPER_TIME], attributes, "TimeIncrement", "s");
    parse->in_pixels = parse->counts_samples = true;
    parse->pages = NULL;
}

/* The sizes are settled by now. */
static bool make_planes(Parse *parse)
{
    Series *series = &parse->series[parse->count - 1];
    double planes = 1;
    for (int i = 0; i < HYPER_COUNT; i++) {
        const Dimension *size = &parse->sizes[parse->order[i]];
        planes *= (double)size->length;
        if (size->length > 1)
            series->axes.list[series->axes.count++] = *size;
    }
    if (planes >= 1 && planes + (double)parse->planes <= parse->page_count)
        series->pages = parse->pages = arena_allocate(parse->arena, (size_t)planes * sizeof *parse->pages);
    if (!parse->pages) {
        give_up(parse);
        return false;
    }
    parse->planes += series->count = (int64_t)planes;
    memset(parse->pages, NO_PAGE, series->count * sizeof *parse->pages);
    parse->counts_samples = false;
    return true;
}

static void begin_run(Parse *parse, const char **attributes)
{
    if (!parse->pages && !make_planes(parse))
        return;
    int64_t all = parse->series[parse->count - 1].count;
    Run run = {.page = find_count(attributes, "IFD", 0)};
    run.count = find_count(attributes, "PlaneCount",
                           find_count(attributes, "NumPlanes", find(attributes, "IFD", NULL) ? 1 : 0));
    for (int i = 0; i < HYPER_COUNT; i++) {
        char key[] = {'F', 'i', 'r', 's', 't', HYPER_AXES[parse->order[i]].letter, '\0'};
        int64_t length = parse->sizes[parse->order[i]].length, first = find_count(attributes, key, 0);
        run.plane = run.plane * length + least(first, length - 1);
        run.elsewhere |= first >= length;
    }
    run.count = run.count > 0 ? run.count : all - run.plane;
    parse->run = run;
    parse->run_uuid = (Label){""};
}

static void end_run(Parse *parse)
{
    Run run = parse->run;
    if (!parse->pages || run.plane + run.count > parse->series[parse->count - 1].count ||
        run.page + run.count > parse->page_count)
        run.elsewhere = true;
    /* A file may have been renamed, so its own UUID counts for more. */
    else if (*parse->run_uuid.text && parse->uuid)
        run.elsewhere = strcmp(parse->run_uuid.text, parse->uuid) != 0;
    for (int64_t i = 0; i < run.count && !run.elsewhere; i++) {
        run.elsewhere = parse->pages[run.plane + i] != NO_PAGE;
        parse->pages[run.plane + i] = (int)(run.page + i);
    }
    if (run.elsewhere)
        give_up(parse);
}

static void end_pixels(Parse *parse)
{
    parse->in_pixels = false;
    bool whole = parse->pages != NULL;
    for (int64_t i = 0; whole && i < parse->series[parse->count - 1].count; i++)
        whole = parse->pages[i] != NO_PAGE;
    if (!whole)
        give_up(parse);
}

static bool is_element(const char *name, const char *wanted)
{
    const char *colon = strrchr(name, ':');
    return strcmp(colon ? colon + 1 : name, wanted) == 0;
}

static void on_start(void *data, const char *name, const char **attributes)
{
    Parse *parse = data;
    if (is_element(name, "OME") && find(attributes, "UUID", NULL)) {
        parse->uuid = arena_format(parse->arena, "%s", find(attributes, "UUID", ""));
    } else if (is_element(name, "Pixels")) {
        begin_pixels(parse, attributes);
    } else if (parse->in_pixels && is_element(name, "Channel") && parse->counts_samples) {
        parse->sizes[HYPER_CHANNEL].length /= greatest(find_count(attributes, "SamplesPerPixel", 1), 1);
        parse->counts_samples = false;
    } else if (parse->in_pixels && is_element(name, "TiffData")) {
        begin_run(parse, attributes);
    } else if (parse->in_pixels && is_element(name, "UUID")) {
        const char *own = path_leaf(parse->source->name.path);
        parse->run.elsewhere |= !parse->uuid && strcmp(find(attributes, "FileName", own), own) != 0;
        parse->in_uuid = true;
    }
}

static void on_end(void *data, const char *name)
{
    Parse *parse = data;
    parse->in_uuid = false;
    if (parse->failed || !parse->in_pixels)
        return;
    if (is_element(name, "TiffData"))
        end_run(parse);
    else if (is_element(name, "Pixels"))
        end_pixels(parse);
}

static void on_text(void *data, const char *text, int length)
{
    Parse *parse = data;
    for (int i = 0; i < length && parse->in_uuid; i++)
        if (!strchr(" \t\r\n", text[i]))
            text_append(parse->run_uuid.text, sizeof parse->run_uuid.text, "%c", text[i]);
}

/* Entities can make a short text very long, and OME has none. */
static void on_document_type(void *data, const char *name, const char *system, const char *public, int internal)
{
    (void)name, (void)system, (void)public, (void)internal;
    give_up(data);
}

int ome_find_series(const char *xml, int page_count, Series **series, Source *source, Arena *arena)
{
    Parse parse = {.parser = XML_ParserCreate(NULL), .source = source, .arena = arena, .page_count = page_count};
    if (!parse.parser)
        return error_set(arena->error, STATUS_FAILED, "out of host memory");
    XML_SetUserData(parse.parser, &parse);
    XML_SetElementHandler(parse.parser, on_start, on_end);
    XML_SetCharacterDataHandler(parse.parser, on_text);
    XML_SetStartDoctypeDeclHandler(parse.parser, on_document_type);
    bool parsed = XML_Parse(parse.parser, xml, (int)strnlen(xml, INT32_MAX), XML_TRUE) == XML_STATUS_OK;
    XML_ParserFree(parse.parser);
    *series = parse.series;
    return parsed && !parse.failed ? parse.count : 0;
}
