/* TIFF input: from a file's pages to one array. Plain pages are read where they lie. */
#include "formats/flat.h"
#include "formats/tiff/input.h"

#include <float.h>
#include <stdlib.h>

#define MOST_ABSENT_BYTES (64.0 * 1024 * MIB)

/* What a file holds, in a brief arena. */
typedef struct Contents {
    TiffHandle handle;
    Page *pages;
    Series *series;
    int count; /* of series */
} Contents;

static bool read_contents(Contents *contents, Source *source, Arena *arena)
{
    TiffHandle *handle = &contents->handle;
    int pages = tiff_open(handle, source, 0, arena->error) ? tiff_read_pages(handle, &contents->pages, arena) : 0;
    if (pages > 1 && !TIFFSetSubDirectory(handle->tiff, contents->pages->directory))
        return tiff_fail(source, NULL, arena->error);
    if (pages > 0)
        contents->count = tiff_find_series(handle->tiff, contents->pages, pages, &contents->series, source, arena);
    return contents->count > 0 && error_ok(arena->error);
}

static int name_series(int count, const char ***names, Arena *arena)
{
    *names = arena_allocate(arena, count * sizeof **names);
    for (int i = 0; *names && i < count; i++)
        (*names)[i] = arena_format(arena, "/%d", i);
    return *names ? count : 0;
}

static const Series *choose_series(const Contents *contents, Source *source, Arena *arena)
{
    const char **names = NULL, *asked = source->name.dataset;
    int count = name_series(contents->count, &names, arena), index = 0;
    while (asked && index < count && strcmp(names[index], asked) != 0)
        index++;
    if (index == count) {
        source_refuse_name(source, "image", "", names, count, arena->error);
        return NULL;
    }
    if (!asked && count > 1)
        source_warn(source, "it holds %d images or stacks, and only the first is read; name one as in %s:/1", count,
                    path_leaf(source->name.path));
    source->label = array_name_text(source->name, source->arena);
    return &contents->series[index];
}

static void read_placement(Axes *axes, TIFF *tiff, int columns, Arena *arena)
{
    Placement placement = {TIFF_PLACEMENT, 2, {axes->list[columns].id, axes->list[columns - 1].id}};
    for (int i = 0; i < COUNT_OF(GEO_TAGS); i++) {
        Numbers value = tiff_read_tag(tiff, GEO_TAGS[i].tag, GEO_TAGS[i].type);
        if (value.count > 0)
            attributes_add(&placement.words, GEO_TAGS[i].name, value, arena);
    }
    Placement *kept = placement.words.count > 0 ? arena_allocate(arena, sizeof *kept) : NULL;
    if (kept)
        *kept = placement;
    axes->placement = kept;
}

static bool has_alpha(TIFF *tiff, const PageKind *kind, Source *source)
{
    uint16_t count = 0, *roles = NULL;
    if (!TIFFGetField(tiff, TIFFTAG_EXTRASAMPLES, &count, &roles) || count != 1 || kind->samples % 2 != 0)
        return false;
    if (*roles == EXTRASAMPLE_ASSOCALPHA)
        source_note(source, "its colours are multiplied by its alpha already, so that is read as a plain channel");
    return *roles == EXTRASAMPLE_UNASSALPHA;
}

static bool read_axes(TiffHeader *header, const Series *series, TIFF *tiff, Source *source, Error *error)
{
    const PageKind *kind = &header->pages->kind;
    Axes axes = series->axes;
    bool named = axes_label(&axes).text[0] || series->row.spacing > 0;
    header->has_bands = kind->samples > (source->options.layout == LAYOUT_STACK ? 1 : MAX_CHANNELS);
    if (header->has_bands)
        axes.list[axes.count++] = dimension_new(BAND_AXIS, kind->samples);
    if (!source_check_rank(source, axes.count + 2, error))
        return false;
    const Dimension *spaced[] = {&series->row, &series->column};
    for (int i = 0; i < 2; i++) {
        Dimension *own = &axes.list[axes.count++];
        *own = dimension_new(named ? (i ? "x" : "y") : NULL, i ? kind->columns : kind->rows);
        own->spacing = spaced[i]->spacing;
        own->unit = spaced[i]->unit;
    }
    read_placement(&axes, tiff, axes.count - 1, source->arena);
    bool has_channels = kind->samples > 1 && !header->has_bands;
    if (has_channels)
        axes.list[axes.count++] = dimension_new(NULL, kind->samples);
    source->info.alpha = has_channels && has_alpha(tiff, kind, source);
    ReadOptions options = source->options;
    source->options.layout = LAYOUT_SCALAR; /* a page's columns are never channels */
    bool good = source_set_shape(source, &axes, has_channels ? LAST_CHANNELS : LAST_COLUMNS, error);
    source->options = options;
    return good;
}

/* GDAL's conventions. */
static void read_nodata(TiffHeader *header, TIFF *tiff, Source *source)
{
    const char *text = tiff_read_text(tiff, TAG_GDAL_NODATA), *metadata = tiff_read_text(tiff, TAG_GDAL_METADATA);
    char *end = NULL;
    header->gap = strtod(text, &end);
    /* The lowest float32, written with too few digits, would round to an infinity. */
    if (header->decoder.plain_type == TYPE_FLOAT32 && fabs(fabs(header->gap) / FLT_MAX - 1) < 1e-5)
        header->gap = copysign(FLT_MAX, header->gap);
    if (source->options.raw)
        return;
    if (end != text && !isnan(header->gap))
        decoder_mark_missing(&header->decoder, source, header->gap, "nodata");
    if (strstr(metadata, "role=\"scale\"") || strstr(metadata, "role=\"offset\""))
        source_note(source, "the scale and offset in its GDAL metadata are not applied");
}

static Flat flat_of_page(const TiffHeader *header, const Page *page)
{
    Flat flat = {.offset = page->values, .big_endian = header->big_endian, .decoder = header->decoder};
    Dimension rows = {page->kind.rows}, columns = {page->kind.columns}, samples = {page->kind.samples};
    flat.axes = header->has_bands ? (Axes){3, {samples, rows, columns}} : (Axes){3, {rows, columns, samples}, true};
    /* Planes are bands as they lie, and the samples of a pixel are channels. */
    int shift = header->has_bands ? !page->planar : 2 * page->planar;
    for (int i = 0; i < 3; i++)
        flat.order[i] = (i + shift) % 3;
    flat_close_up(&flat);
    return flat;
}

static int64_t page_bytes(const TiffHeader *header)
{
    const PageKind *kind = &header->pages->kind;
    return (int64_t)kind->rows * kind->columns * kind->samples * header->decoder.stored.size;
}

static bool choose_way(const TiffHeader *header, int64_t planes, Source *source, Error *error)
{
    int64_t count = header->follows_on ? 1 : planes;
    bool plain = true;
    for (const Page *page = header->pages; page < header->pages + count; page++) {
        plain &= page->values && page->planar == header->pages->planar;
        source->has_gaps |= page->has_gaps;
    }
    if (source->has_gaps &&
        (double)array_bytes(&source->info) > MOST_ABSENT_BYTES + 1e4 * (double)source->files.own.file->seen.st_size)
        return tiff_fail(source, "it claims far more pixels than it holds", error);
    if (source->has_gaps)
        source_warn(source, "some of its strips or tiles were never written, and read as %s",
                    header->decoder.unpacking.applies || isnan(header->gap) ? "NaN" : "the nodata value or 0");
    if (!plain) {
        tiff_describe_blocks(header, count, source);
        return true;
    }
    Flat last = flat_of_page(header, &header->pages[count - 1]);
    last.offset += header->follows_on ? (planes - 1) * page_bytes(header) : 0;
    return flat_admit(&last, source, error);
}

static bool probe(TiffHeader *header, Contents *contents, Source *source, Arena *arena)
{
    Error *error = arena->error;
    const Series *series = read_contents(contents, source, arena) ? choose_series(contents, source, arena) : NULL;
    int64_t count = series && !series->follows_on ? series->count : 1;
    Page *pages = series ? source_allocate(source, count * (int64_t)sizeof *pages, error) : NULL;
    if (!pages)
        return false;
    for (int64_t i = 0; i < count; i++)
        pages[i] = contents->pages[series->pages[i]];
    TIFF *tiff = contents->handle.tiff;
    *header = (TiffHeader){pages, series->follows_on, TIFFIsBigEndian(tiff)};
    NumberType type;
    if ((int64_t)TIFFCurrentDirOffset(tiff) != pages->directory && !TIFFSetSubDirectory(tiff, pages->directory))
        return tiff_fail(source, NULL, error);
    if (!tiff_check_kind(tiff, &pages->kind, &type, source, error))
        return false;
    header->decoder = decoder_of(type, source);
    read_nodata(header, tiff, source);
    return read_axes(header, series, tiff, source, error) && choose_way(header, series->count, source, error);
}

static bool tiff_input_open(Source *source, Error *error)
{
    if (!source->header) {
        Arena brief = {.error = error};
        Contents contents = {0};
        TiffHeader *header = source_allocate(source, sizeof *header, error);
        if (header && probe(header, &contents, source, &brief))
            source->header = header;
        tiff_close(&contents.handle);
        arena_release(&brief);
    }
    return source->header && blocks_open(source, &TIFF_DECODER, error);
}

static bool tiff_input_read(Source *source, const View *to, int threads, Error *error)
{
    if (source->chunk_bytes > 0)
        return blocks_read(source, to, threads, error);
    const TiffHeader *header = source->header;
    int64_t bands = header->has_bands ? header->pages->kind.samples : 1, end = to->rect.frame + to->rect.frames;
    for (int64_t frame = to->rect.frame; frame < end && error_ok(error); frame += bands - frame % bands) {
        Flat flat = flat_of_page(header, &header->pages[header->follows_on ? 0 : frame / bands]);
        flat.offset += header->follows_on ? frame / bands * page_bytes(header) : 0;
        View part = view_part(to, rect_with_frames(to->rect, frame, least(end, frame - frame % bands + bands)));
        part.rect.frame = frame % bands;
        flat_read(&flat, source, &part, threads, error);
    }
    return error_ok(error);
}

static int tiff_list(Source *source, const char ***names)
{
    Arena brief = {.error = &(Error){0}};
    Contents contents = {0};
    bool several = read_contents(&contents, source, &brief) && contents.count > 1;
    tiff_close(&contents.handle);
    arena_release(&brief);
    return several ? name_series(contents.count, names, source->arena) : 0;
}

const Reader TIFF_READER = {.open = tiff_input_open, .read = tiff_input_read, .close = blocks_close, .list = tiff_list};
