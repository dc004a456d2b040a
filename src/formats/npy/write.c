/* NumPy's .npy output, in version 1. */
#include "formats/writer.h"

#include <inttypes.h>

enum { LEAD_BYTES = 10, ALIGNMENT = 64, PAGE_BYTES = 4096 };

static bool lay_out(StoredArray *const *arrays, int count, const Record *record, Arena *arena)
{
    (void)count;
    StoredArray *array = arrays[0];
    NumberType type = number_type_of(array->info.type);
    const char *order = NATIVE_IS_BIG_ENDIAN ? ">" : "<", *integer = type.kind == NUMBER_SIGNED ? "i" : "u";
    char head[PAGE_BYTES] = "\x93NUMPY\x01", *text = head + LEAD_BYTES;
    size_t room = sizeof head - LEAD_BYTES;
    text_append(text, room, "{'descr': '%s%s%d', 'fortran_order': False, 'shape': (", type.size == 1 ? "|" : order,
                type.kind == NUMBER_FLOAT ? "f" : integer, type.size);
    Axes axes = stored_axes(array);
    for (int i = 0; i < axes.count; i++)
        text_append(text, room, "%s%" PRId64 "%s", i ? ", " : "", axes.list[i].length, axes.count == 1 ? "," : "");
    text_append(text, room, "), }");
    /* The dictionary may have no other key, but it is Python, and may have a comment. */
    if (record->stamp)
        text_append(text, room, " # " STAMP_PREFIX "%s", record->stamp);

    int64_t bytes = array_bytes(&array->info), end = LEAD_BYTES + (int64_t)strlen(text);
    array->offset = bytes >= MIB ? PAGE_BYTES : round_up(end + 1, ALIGNMENT);
    memset(head + end, ' ', array->offset - end);
    head[array->offset - 1] = '\n';
    head[LEAD_BYTES - 2] = (char)((array->offset - LEAD_BYTES) & 0xFF);
    head[LEAD_BYTES - 1] = (char)((array->offset - LEAD_BYTES) >> 8);
    return writer_put_head(array, head, array->offset, array->offset + bytes, arena->error);
}

const Writer NPY_WRITER = {.lay_out = lay_out, .read_stamp = writer_read_stamp, .change_stamp = writer_change_stamp};
