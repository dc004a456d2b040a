#include "engine/move.h"
#include "ops/op.h"

#include <ctype.h>
#include <stdlib.h>

typedef struct Span {
    int64_t first, count;
    bool single; /* one index, not a range */
} Span;

static bool scan_index(const char **cursor, int64_t *index)
{
    char *end = NULL;
    int64_t value = strtoll(*cursor, &end, 10);
    bool found = end != *cursor;
    if (found)
        *index = value;
    for (*cursor = end; isspace((unsigned char)**cursor);)
        ++*cursor;
    return found;
}

/* "7", "100:200", ":-1" and so on, as in Python. */
static Span read_span(const Section *section, const char *key, int64_t length)
{
    const char *text = section_text(section, key), *cursor = text;
    if (!text)
        return (Span){0, length, false};
    int64_t first = 0, end = length;
    bool single = scan_index(&cursor, &first) && !*cursor, range = *cursor == ':';
    if (range) {
        cursor++;
        scan_index(&cursor, &end);
    }
    if (*cursor || !(single || range)) {
        section_refuse(section, key, "%s in [%s] must be an index or a range such as 100:200, not '%.80s'", key,
                       section->name, text);
        return (Span){0};
    }
    first += first < 0 ? length : 0;
    end += end < 0 ? length : 0;
    Span span = single ? (Span){first, first >= 0 && first < length, true}
                       : (Span){clamp(first, 0, length), clamp(end, 0, length) - clamp(first, 0, length), false};
    if (span.count <= 0)
        section_refuse(section, key, "%s = %.80s in [%s] selects nothing: the input has %lld", key, text, section->name,
                       (long long)length);
    return span;
}

static bool prepare(StepBuilder *builder)
{
    const Section *section = builder->section;
    ReadOptions options = {.raw = section_flag(section, "raw")};
    if (section_entry(section, "layout"))
        options.layout = section_is(section, "layout", "image") ? LAYOUT_IMAGE : LAYOUT_STACK;
    Operand *input = builder_add_operand(builder, "input", section_text(section, "input"), options);
    if (!input)
        return false;
    ArrayInfo info = *input->info;
    if (info.layout != LAYOUT_IMAGE && info.layout != LAYOUT_STACK)
        builder_warn_unused(builder, "layout", "to an input of three dimensions");
    else if (section_entry(section, "layout") && options.layout != info.layout)
        return section_refuse(section, "layout",
                              "layout in [%s] settles how an HDF5 dataset is read, and this input is already %s",
                              section->name, info.layout == LAYOUT_IMAGE ? "an image" : "a stack");
    if (!input->band->source)
        builder_warn_unused(builder, "raw", "to an input in a file");

    Span frames = read_span(section, "frames", info.frames), rows = read_span(section, "rows", info.rows);
    Span columns = read_span(section, "columns", info.columns);
    info.frames = frames.count;
    info.rows = rows.count;
    info.columns = columns.count;
    if (frames.single && layout_has_frames(info.layout))
        info.layout = layout_with(false, layout_has_channels(info.layout));
    bool crops = !array_same_extent(&info, input->info);
    Rect *part = builder_set_tile_op(builder, crops ? &CROP_TILES : &COPY_TILES, sizeof *part);
    if (!part)
        return false;
    *part = array_rect(&info);
    part->frame = frames.first;
    part->row = rows.first;
    part->column = columns.first;
    return builder_set_result(builder, &info, info.type);
}

static const Key KEYS[] = {
    KEY_INPUT,
    {"frames", "A:B", NULL, "a range as in Python, or one index to take that frame out of the stack", false},
    {"rows", "A:B", NULL, "a range as in Python", false},
    {"columns", "A:B", NULL, "a range as in Python", false},
    {"layout", "image stack", NULL, "how to read a dataset of three dimensions", false},
    {"raw", FORM_FLAG, "no", "read values as stored: not unpacked, not transposed", false},
    {0},
};

const Op OP_COPY = {
    .syntax = {"copy", KEYS, NULL},
    .summary = "an array or a part of it, in another file or type",
    .example = "[ramp]\nop = generate\nrows = 64\ncolumns = 256\npattern = column\n\n"
               "[top]\nop = copy\ninput = ramp\nrows = 0:32\ndtype = uint8\noutput = top.png\n",
    .prepare = prepare,
};
