/*
 * libtiff writes strips one after another from one process, so the directories are made here. They come
 * first, each at a place that follows from the shape, and the values of all pages lie in one piece after them.
 */
#include "formats/tiff/directories.h"
#include "config.h"
#include "formats/tiff/description.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { STAMP_AT = 16, DIRECTORIES_AT = 96, MOST_ENTRIES = 32, LATER_ENTRIES = 14 };
enum { FIELD_ASCII = 2, FIELD_SHORT = 3, FIELD_LONG = 4, FIELD_RATIONAL = 5, FIELD_DOUBLE = 12, FIELD_LONG8 = 16 };
enum {
    TAG_WIDTH = 256,
    TAG_LENGTH = 257,
    TAG_BITS = 258,
    TAG_COMPRESSION = 259,
    TAG_PHOTOMETRIC = 262,
    TAG_DOCUMENT_NAME = 269,
    TAG_DESCRIPTION = 270,
    TAG_OFFSETS = 273,
    TAG_SAMPLES = 277,
    TAG_STRIP_ROWS = 278,
    TAG_COUNTS = 279,
    TAG_X_RESOLUTION = 282,
    TAG_PLANAR = 284,
    TAG_PAGE_NAME = 285,
    TAG_RESOLUTION_UNIT = 296,
    TAG_SOFTWARE = 305,
    TAG_EXTRA_SAMPLES = 338,
    TAG_SAMPLE_FORMAT = 339,
};
enum { ENTRIES_BEFORE_OFFSETS = 5, ENTRIES_BEFORE_COUNTS = 8 }; /* and two more in the first page */
enum { PAGE_BYTES = 4096 };
#define MOST_TEXT_BYTES (256 * MIB)

/* Where things lie. Every rank can work it out. */
typedef struct Map {
    int word;                         /* the bytes of an offset: 8 in a BigTIFF */
    int bands;                        /* frames in a page, as its planes */
    int64_t pages, strips;            /* of a page */
    int64_t first_bytes, later_bytes; /* of a directory, with its two tables */
} Map;

static int64_t directory_bytes(const Map *map, int entries)
{
    return round_up(2 * map->word + entries * (4 + 2 * map->word) + 2 * map->strips * map->word, 8);
}

static Map map_of(const StoredArray *array)
{
    const ArrayInfo *info = &array->info;
    Axes axes = array_axes(info);
    bool banded = info->layout == LAYOUT_STACK && axes.count == 3 && axes.list[0].name &&
                  strcmp(axes.list[0].name, BAND_AXIS) == 0 && info->frames > 1 && info->frames <= UINT16_MAX;
    Map map = {.word = 8, .bands = banded ? (int)info->frames : 1};
    map.pages = info->frames / map.bands;
    map.strips = divide_up(info->rows, array->chunk.rows) * map.bands;
    int64_t values = array->encoder ? map.pages * map.strips * tiff_strip_capacity(array) : array_bytes(info);
    if (values + map.pages * directory_bytes(&map, MOST_ENTRIES) + MOST_TEXT_BYTES <= UINT32_MAX)
        map.word = 4;
    map.first_bytes = directory_bytes(&map, MOST_ENTRIES);
    map.later_bytes = directory_bytes(&map, LATER_ENTRIES);
    return map;
}

/* That of the page after the last is where the texts start. */
static int64_t directory_at(const Map *map, int64_t page)
{
    return DIRECTORIES_AT + (page > 0 ? map->first_bytes + (page - 1) * map->later_bytes : 0);
}

/* The offsets of a page's strips, or their lengths. They end its directory. */
static int64_t table_at(const Map *map, int64_t page, bool of_lengths)
{
    return directory_at(map, page + 1) - (2 - of_lengths) * map->strips * map->word;
}

static void put_number(unsigned char *out, int64_t value, int bytes)
{
    memcpy(out, (const char *)&value + (NATIVE_IS_BIG_ENDIAN ? 8 - bytes : 0), bytes);
}

static int64_t entry_at(const Map *map, int index)
{
    return (map->word == 8 ? 8 : 2) + index * (4 + 2 * map->word);
}

/* Where a strip's offset, or its length, is recorded. A lone one stands in its entry. */
static int64_t slot_at(const Map *map, int64_t page, int64_t strip, bool of_length)
{
    int index = (of_length ? ENTRIES_BEFORE_COUNTS : ENTRIES_BEFORE_OFFSETS) + (page == 0 ? 2 : 0);
    return map->strips == 1 ? directory_at(map, page) + entry_at(map, index) + 4 + map->word
                            : table_at(map, page, of_length) + strip * map->word;
}

typedef struct TiffEntry {
    int tag, type;
    bool everywhere; /* and not in the first page alone */
    int64_t count;
    Numbers value; /* empty for the two tables */
    int64_t at;    /* of a value that does not fit in the entry */
} TiffEntry;

typedef struct Entries {
    TiffEntry list[MOST_ENTRIES];
    int count;
    Arena *arena;
} Entries;

static void add_entry(Entries *entries, int tag, int type, bool everywhere, Numbers value)
{
    value.count += type == FIELD_ASCII;
    entries->list[entries->count++] = (TiffEntry){tag, type, everywhere, value.count / (type == FIELD_RATIONAL ? 2 : 1),
                                                  numbers_copy(&value, entries->arena)};
}

static void add_long(Entries *entries, int tag, int64_t value)
{
    add_entry(entries, tag, FIELD_LONG, true, (Numbers){{NUMBER_UNSIGNED, 4}, 1, &(uint32_t){(uint32_t)value}});
}

static void add_shorts(Entries *entries, int tag, int value, int count)
{
    uint16_t *values = count > 0 ? arena_allocate(entries->arena, count * sizeof *values) : NULL;
    for (int i = 0; values && i < count; i++)
        values[i] = (uint16_t)value;
    if (values)
        add_entry(entries, tag, FIELD_SHORT, true, (Numbers){{NUMBER_UNSIGNED, 2}, count, values});
}

static void add_text(Entries *entries, int tag, const char *text)
{
    add_entry(entries, tag, FIELD_ASCII, false, numbers_of_text(text));
}

/* Pixels to a unit, which the description names. */
static void add_resolution(Entries *entries, int tag, const Dimension *dimension)
{
    double pixels = fmin(fmax(1 / dimension->spacing, 1e-9), 1e9),
           below = fmin(rint(exp10(floor(9 - log10(pixels)))), 1e9);
    uint32_t ratio[] = {(uint32_t)rint(pixels * below), (uint32_t)below};
    add_entry(entries, tag, FIELD_RATIONAL, false, (Numbers){{NUMBER_UNSIGNED, 4}, 2, ratio});
}

static void add_georeference(Entries *entries, const Axes *axes, Type type)
{
    if (axes_placed(axes) < 2 || strcmp(axes->placement->format, TIFF_PLACEMENT) != 0)
        return;
    for (const struct GeoTag *geo = GEO_TAGS; geo < GEO_TAGS + COUNT_OF(GEO_TAGS); geo++) {
        const Numbers *value = attributes_find(axes->placement->words, geo->name);
        int number = geo->type.kind == NUMBER_FLOAT ? FIELD_DOUBLE : FIELD_SHORT;
        if (value)
            add_entry(entries, geo->tag, geo->type.kind == NUMBER_TEXT ? FIELD_ASCII : number, false, *value);
    }
    if (type_is_float(type))
        add_text(entries, TAG_GDAL_NODATA, "nan");
}

/* In the order of their tags. */
static void list_entries(Entries *entries, const StoredArray *array, const Map *map, const Record *record)
{
    const ArrayInfo *info = &array->info;
    Axes axes = array_axes(info);
    NumberType type = number_type_of(info->type);
    const Dimension *rows = &axes.list[axes_frame_count(&axes)];
    int samples = info->channels * map->bands, colours = info->channels >= 3 ? 3 : 1;
    bool spaced = axes.count > 1 && rows[0].spacing > 0 && rows[1].spacing > 0;
    add_long(entries, TAG_WIDTH, info->columns);
    add_long(entries, TAG_LENGTH, info->rows);
    add_shorts(entries, TAG_BITS, 8 * type.size, samples);
    add_shorts(entries, TAG_COMPRESSION, array->encoder ? 8 : 1, 1);
    add_shorts(entries, TAG_PHOTOMETRIC, colours == 3 ? 2 : 1, 1);
    add_text(entries, TAG_DOCUMENT_NAME, record->job);
    add_text(entries, TAG_DESCRIPTION, tiff_describe(info, map->bands > 1, map->word == 8, entries->arena));
    entries->list[entries->count++] =
        (TiffEntry){TAG_OFFSETS, map->word == 8 ? FIELD_LONG8 : FIELD_LONG, true, map->strips};
    add_shorts(entries, TAG_SAMPLES, samples, 1);
    add_long(entries, TAG_STRIP_ROWS, array->chunk.rows);
    entries->list[entries->count++] =
        (TiffEntry){TAG_COUNTS, map->word == 8 ? FIELD_LONG8 : FIELD_LONG, true, map->strips};
    for (int i = 0; i < 2 && spaced; i++)
        add_resolution(entries, TAG_X_RESOLUTION + i, &rows[1 - i]);
    add_shorts(entries, TAG_PLANAR, map->bands > 1 ? 2 : 1, 1);
    if (record->stamp)
        add_text(entries, TAG_PAGE_NAME, arena_format(entries->arena, STAMP_PREFIX "%s", record->stamp));
    add_shorts(entries, TAG_RESOLUTION_UNIT, 1, spaced);
    add_text(entries, TAG_SOFTWARE, PACKAGE_STRING);
    add_shorts(entries, TAG_EXTRA_SAMPLES, info->alpha ? 2 : 0, samples - colours);
    add_shorts(entries, TAG_SAMPLE_FORMAT, type.kind == NUMBER_FLOAT ? 3 : 1 + (type.kind == NUMBER_SIGNED), samples);
    add_georeference(entries, &axes, info->type);
}

/* Returns where they end. */
static int64_t place_values(Entries *entries, const Map *map)
{
    int64_t end = directory_at(map, map->pages);
    for (TiffEntry *entry = entries->list; entry < entries->list + entries->count; entry++)
        if (numbers_bytes(&entry->value) > map->word) {
            entry->at = entry->tag == TAG_PAGE_NAME ? STAMP_AT : end;
            end += entry->at == end ? round_up(numbers_bytes(&entry->value), 8) : 0;
        }
    return end;
}

static void make_directory(unsigned char *out, const StoredArray *array, const Entries *entries, const Map *map,
                           int64_t page)
{
    int count = 0, word = map->word;
    for (const TiffEntry *entry = entries->list; entry < entries->list + entries->count; entry++) {
        if (page > 0 && !entry->everywhere)
            continue;
        unsigned char *place = out + entry_at(map, count++);
        put_number(place, entry->tag, 2);
        put_number(place + 2, entry->type, 2);
        put_number(place + 4, entry->count, word);
        put_number(place + 4 + word, entry->value.data ? entry->at : table_at(map, page, entry->tag == TAG_COUNTS),
                   word);
        if (entry->value.data && !entry->at)
            memcpy(place + 4 + word, entry->value.data, numbers_bytes(&entry->value));
    }
    put_number(out, count, word == 8 ? 8 : 2);
    put_number(out + entry_at(map, count), page + 1 < map->pages ? directory_at(map, page + 1) : 0, word);
    int64_t rows = array->info.rows, row_bytes = tiff_strip_bytes(array) / array->chunk.rows,
            each = map->strips / map->bands;
    for (int64_t strip = 0, start = directory_at(map, page); strip < map->strips && !array->encoder; strip++) {
        int64_t frame = page * map->bands + strip / each, row = strip % each * array->chunk.rows;
        put_number(out + (slot_at(map, page, strip, false) - start), array->offset + (frame * rows + row) * row_bytes,
                   word);
        put_number(out + (slot_at(map, page, strip, true) - start), least(array->chunk.rows, rows - row) * row_bytes,
                   word);
    }
}

static int write_directories(int fd, const StoredArray *array, const Entries *entries, const Map *map)
{
    unsigned char *directory = arena_allocate(entries->arena, map->first_bytes);
    int code = directory ? 0 : ENOMEM;
    for (int64_t page = 0; page < map->pages && code == 0; page++) {
        make_directory(memset(directory, 0, map->first_bytes), array, entries, map, page);
        code = file_write_at(fd, directory, page ? map->later_bytes : map->first_bytes, directory_at(map, page));
    }
    for (const TiffEntry *entry = entries->list; entry < entries->list + entries->count && code == 0; entry++)
        code = entry->at ? file_write_at(fd, entry->value.data, numbers_bytes(&entry->value), entry->at) : 0;
    return code;
}

bool tiff_lay_out(StoredArray *const *arrays, int count, const Record *record, Arena *arena)
{
    (void)count;
    StoredArray *array = arrays[0];
    Map map = map_of(array);
    Entries entries = {.arena = arena};
    list_entries(&entries, array, &map, record);
    int64_t bytes = array->encoder ? 0 : array_bytes(&array->info);
    array->offset = round_up(place_values(&entries, &map), bytes >= MIB ? PAGE_BYTES : 16);
    unsigned char head[STAMP_AT] = {0};
    head[0] = head[1] = NATIVE_IS_BIG_ENDIAN ? 'M' : 'I';
    put_number(head + 2, map.word == 8 ? 43 : 42, 2);
    put_number(head + 4, 8, 2);
    put_number(head + map.word, DIRECTORIES_AT, map.word);
    if (!writer_put_head(array, head, sizeof head, array->offset + bytes, arena->error))
        return false;
    int fd = open(array->path, O_WRONLY | O_CLOEXEC),
        code = fd < 0 ? errno : write_directories(fd, array, &entries, &map);
    if (fd >= 0 && close(fd) != 0 && code == 0)
        code = errno;
    return code == 0 || error_set_system(arena->error, code, "cannot write %s", array->label);
}

int tiff_note_place(const StoredArray *array, int fd, Rect group, int64_t offset, int64_t bytes)
{
    Map map = map_of(array);
    int64_t page = group.frame / map.bands;
    int64_t strip = group.frame % map.bands * (map.strips / map.bands) + group.row / array->chunk.rows;
    int code = 0;
    for (int of_length = 0; of_length < 2 && code == 0; of_length++) {
        unsigned char number[8];
        put_number(number, of_length ? bytes : offset, map.word);
        code = file_write_at(fd, number, map.word, slot_at(&map, page, strip, of_length));
    }
    return code;
}
