/* libnetcdf is no help here: it keeps the offsets to itself, and reads zeros past the end of a truncated file. */
#include "formats/netcdf/header.h"

#include "formats/coding.h"

enum { TAG_DIMENSIONS = 10, TAG_VARIABLES = 11, TAG_ATTRIBUTES = 12, LONGEST_NAME = 256, MOST_DIMENSIONS = 1024 };
#define LONGEST_HEADER (16 * MIB)
#define NO_RECORDS (-1)

typedef struct Cursor {
    const Source *source;
    Arena *arena;
    int64_t at, size;
    int count_bytes, offset_bytes;
    int64_t window_at, window_bytes;
    unsigned char window[8 * KIB];
} Cursor;

static bool is_good(const Cursor *cursor)
{
    return error_ok(cursor->arena->error);
}

static void refuse(const Cursor *cursor, const char *why)
{
    error_set(cursor->arena->error, STATUS_FAILED, "%s is a damaged netCDF file: %s", cursor->source->name.path, why);
}

static bool has_room(const Cursor *cursor, int64_t count, int64_t each)
{
    if (count < 0 || count > (cursor->size - cursor->at) / each)
        refuse(cursor, "its header runs past its end");
    else if (count > (LONGEST_HEADER - cursor->at) / each)
        error_set(cursor->arena->error, STATUS_FAILED, "%s has a header of more than %s, which is the limit",
                  cursor->source->name.path, text_bytes(LONGEST_HEADER).text);
    return is_good(cursor);
}

/* Every item is padded to four bytes. */
static void take(Cursor *cursor, void *out, int64_t bytes)
{
    for (int64_t done = 0; done < bytes && has_room(cursor, bytes, 1);) {
        int64_t at = cursor->at + done;
        if (at >= cursor->window_at + cursor->window_bytes) {
            cursor->window_at = at;
            cursor->window_bytes = least(sizeof cursor->window, cursor->size - at);
            if (file_read_at(cursor->source->fd, cursor->window, cursor->window_bytes, at) != 0)
                refuse(cursor, "its header cannot be read");
        }
        int64_t part = least(bytes - done, cursor->window_at + cursor->window_bytes - at);
        memcpy((char *)out + done, cursor->window + (at - cursor->window_at), part);
        done += part;
    }
    cursor->at += round_up(bytes, 4);
}

/* One with its highest bit set comes out negative, but for one of four bytes. */
static int64_t take_number(Cursor *cursor, int bytes)
{
    unsigned char digits[8] = {0};
    uint64_t number = 0;
    take(cursor, digits, bytes);
    for (int i = 0; i < bytes; i++)
        number = number << 8 | digits[i];
    return is_good(cursor) ? (int64_t)number : 0;
}

/* Of items that take at least `each` bytes of the header. */
static int take_count(Cursor *cursor, int64_t each)
{
    int64_t count = take_number(cursor, cursor->count_bytes);
    return has_room(cursor, count, each) ? (int)count : 0;
}

static Numbers take_values(Cursor *cursor, NumberType type)
{
    int count = take_count(cursor, type.size);
    char *data = is_good(cursor) ? arena_allocate(cursor->arena, (size_t)count * type.size + 1) : NULL;
    if (!data)
        return numbers_of_text("");
    take(cursor, data, (int64_t)count * type.size);
    coding_undo(CODING_BIG_ENDIAN, data, (int64_t)count * type.size, type.size);
    return type.kind == NUMBER_TEXT ? numbers_of_text(data) : (Numbers){type, count, data};
}

static const char *take_name(Cursor *cursor)
{
    Numbers name = take_values(cursor, (NumberType){NUMBER_TEXT, 1});
    if (name.count == 0 || name.count > LONGEST_NAME)
        refuse(cursor, "a name is empty or too long");
    return name.data;
}

static NumberType take_type(Cursor *cursor)
{
    static const NumberType TYPES[] = {{NUMBER_SIGNED, 1},   {NUMBER_TEXT, 1},     {NUMBER_SIGNED, 2},
                                       {NUMBER_SIGNED, 4},   {NUMBER_FLOAT, 4},    {NUMBER_FLOAT, 8},
                                       {NUMBER_UNSIGNED, 1}, {NUMBER_UNSIGNED, 2}, {NUMBER_UNSIGNED, 4},
                                       {NUMBER_SIGNED, 8},   {NUMBER_UNSIGNED, 8}};
    int64_t code = take_number(cursor, 4);
    if (code < 1 || code > COUNT_OF(TYPES))
        refuse(cursor, "it names a type that netCDF does not have");
    return TYPES[is_good(cursor) ? code - 1 : 0];
}

/* Returns room for its items, or NULL with a count of 0. */
static void *take_list(Cursor *cursor, int tag, size_t item_bytes, int *count)
{
    int64_t found = take_number(cursor, 4);
    *count = take_count(cursor, 12);
    if (found != tag && (found != 0 || *count != 0))
        refuse(cursor, "the parts of its header are out of order");
    void *items = is_good(cursor) && *count > 0 ? arena_allocate(cursor->arena, *count * item_bytes) : NULL;
    *count = items ? *count : 0;
    return items;
}

static Attributes take_attributes(Cursor *cursor)
{
    int count = 0;
    Attribute *list = take_list(cursor, TAG_ATTRIBUTES, sizeof *list, &count);
    for (int i = 0; i < count && is_good(cursor); i++) {
        list[i].name = take_name(cursor);
        list[i].value = take_values(cursor, take_type(cursor));
    }
    return (Attributes){list, count};
}

static void take_variable(Cursor *cursor, const ClassicHeader *header, ClassicVariable *variable)
{
    variable->name = take_name(cursor);
    variable->count = take_count(cursor, 4);
    if (variable->count > MOST_DIMENSIONS)
        refuse(cursor, "a variable has too many dimensions");
    int *dimensions = is_good(cursor) ? arena_allocate(cursor->arena, variable->count * sizeof *dimensions) : NULL;
    for (int i = 0; dimensions && i < variable->count && is_good(cursor); i++) {
        int64_t place = take_number(cursor, cursor->count_bytes);
        if (place < 0 || place >= header->dimension_count || (i > 0 && header->dimensions[place].length == 0))
            refuse(cursor, "a variable has a dimension that is missing or out of place");
        else
            variable->has_records |= header->dimensions[place].length == 0;
        dimensions[i] = (int)place;
    }
    variable->dimensions = dimensions;
    variable->attributes = take_attributes(cursor);
    variable->type = take_type(cursor);
    take_number(cursor, cursor->count_bytes); /* its size, which is capped and so is worked out again */
    variable->offset = take_number(cursor, cursor->offset_bytes);
}

/* Returns where the first record starts. A lone variable's records are not padded. */
static int64_t measure_records(const Cursor *cursor, ClassicHeader *header)
{
    double padded = 0, bytes = 0;
    int64_t start = cursor->size, count = 0;
    for (int v = 0; v < header->variable_count; v++) {
        const ClassicVariable *variable = &header->variables[v];
        if (variable->offset < cursor->at)
            refuse(cursor, "a variable starts within the header");
        if (!variable->has_records)
            continue;
        bytes = variable->type.size;
        for (int i = 1; i < variable->count; i++)
            bytes *= (double)header->dimensions[variable->dimensions[i]].length;
        padded += ceil(bytes / 4) * 4;
        start = least(start, variable->offset);
        count++;
    }
    if (!(padded <= (double)MAX_ELEMENTS))
        refuse(cursor, "its records claim more than 2^48 bytes each");
    else
        header->record_bytes = (int64_t)(count == 1 ? bytes : padded);
    return start;
}

bool classic_read_header(ClassicHeader *header, const Source *source, Arena *arena)
{
    Cursor cursor = {.source = source, .arena = arena, .size = source->files.own.file->seen.st_size};
    int version = (int)(take_number(&cursor, 4) & 0xFF);
    cursor.count_bytes = version == 5 ? 8 : 4;
    cursor.offset_bytes = version == 1 ? 4 : 8;
    int64_t records = take_number(&cursor, cursor.count_bytes);
    *header = (ClassicHeader){0};
    header->dimensions = take_list(&cursor, TAG_DIMENSIONS, sizeof(Dimension), &header->dimension_count);
    for (int i = 0; i < header->dimension_count && is_good(&cursor); i++) {
        header->dimensions[i].name = take_name(&cursor);
        header->dimensions[i].length = take_number(&cursor, cursor.count_bytes);
        if (header->dimensions[i].length < 0)
            refuse(&cursor, "a dimension has a negative length");
    }
    take_attributes(&cursor);
    header->variables = take_list(&cursor, TAG_VARIABLES, sizeof(ClassicVariable), &header->variable_count);
    for (int i = 0; i < header->variable_count && is_good(&cursor); i++)
        take_variable(&cursor, header, &header->variables[i]);
    int64_t start = is_good(&cursor) ? measure_records(&cursor, header) : 0;
    /* A file that was written as a stream does not say how many it has. */
    if (is_good(&cursor) && records == (version == 5 ? NO_RECORDS : (int64_t)UINT32_MAX))
        records = (cursor.size - start) / greatest(header->record_bytes, 1);
    if (records < 0)
        refuse(&cursor, "it has a negative number of records");
    for (int i = 0; i < header->dimension_count; i++)
        header->dimensions[i].length += header->dimensions[i].length == 0 ? records : 0;
    return is_good(&cursor);
}
