/* FITS output: one primary image. Its header is plain text, and its values lie in one piece after that. */
#include "config.h"
#include "formats/fits/cards.h"
#include "formats/writer.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

enum { HISTORY_BYTES = 72, LONGEST_UNIT = 68, FIXED_CARDS = 24 };

static const char *fit(StoredArray *array, Arena *arena)
{
    array->coding = array->info.type == TYPE_UINT16 ? CODING_BIG_ENDIAN_OFFSET : CODING_BIG_ENDIAN;
    if (array->info.channels == 1)
        return NULL;
    return arena_format(arena,
                        "which has channels; make them planes with op = transpose and axes = %schannels, rows, columns",
                        layout_has_frames(array->info.layout) ? "frames, " : "");
}

/* A header holds only printable ASCII. */
PRINTF_LIKE(2, 3)
static void add_card(char **end, const char *format, ...)
{
    char card[CARD_BYTES + 1];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(card, sizeof card, format, arguments);
    va_end(arguments);
    for (int i = 0; card[i]; i++)
        (*end)[i] = (char)(card[i] >= ' ' && card[i] <= '~' ? card[i] : '?');
    *end += CARD_BYTES;
}

static void add_number(char **end, const char *keyword, int64_t value)
{
    add_card(end, "%-8s= %20" PRId64, keyword, value);
}

static void add_shape(char **end, const StoredArray *array, const Axes *axes, Arena *arena)
{
    Type type = array->info.type;
    int count = axes->count - axes->has_channels;
    add_card(end, "SIMPLE  = %20s", "T");
    add_number(end, "BITPIX", (type_is_float(type) ? -8 : 8) * type_size(type));
    add_number(end, "NAXIS", greatest(count, 1));
    for (int i = 1; i <= greatest(count, 1); i++)
        add_number(end, arena_format(arena, "NAXIS%d", i), count > 0 ? axes->list[count - i].length : 1);
    if (type == TYPE_UINT16) {
        add_number(end, "BSCALE", 1);
        add_number(end, "BZERO", 32768);
    }
    const char *unit = attributes_text(axes->attributes, "units");
    if (*unit && strlen(unit) <= LONGEST_UNIT && !strchr(unit, '\''))
        add_card(end, "BUNIT   = '%-8s'", unit);
}

static void add_coordinates(char **end, const Axes *axes, Attributes cards)
{
    int placed = axes_placed(axes);
    for (int i = 0; i < cards.count && placed >= least(2, axes->placement->count); i++)
        if (fits_axis_of_keyword(cards.list[i].name) <= placed)
            add_card(end, "%s", (const char *)cards.list[i].value.data);
}

static bool lay_out(StoredArray *const *arrays, int count, const Record *record, Arena *arena)
{
    (void)count;
    StoredArray *array = arrays[0];
    Axes axes = stored_axes(array);
    bool placed = axes.placement && strcmp(axes.placement->format, FITS_PLACEMENT) == 0;
    Attributes cards = placed ? axes.placement->words : (Attributes){0};
    int64_t most = FIXED_CARDS + cards.count + (int64_t)strlen(record->job) / HISTORY_BYTES;
    for (const char *at = record->job; *at; at++)
        most += *at == '\n';
    int64_t room = round_up(most * CARD_BYTES, FITS_BLOCK_BYTES);
    char *head = arena_allocate(arena, room), *end = head;
    if (!head)
        return false;
    memset(head, ' ', room);
    add_shape(&end, array, &axes, arena);
    add_card(&end, "CREATOR = '%s'", PACKAGE_STRING);
    if (record->stamp)
        add_card(&end, "COMMENT " STAMP_PREFIX "%s", record->stamp);
    add_coordinates(&end, &axes, cards);
    for (const char *at = record->job; *at; at += *at == '\n') {
        int length = (int)least((int64_t)strcspn(at, "\n"), HISTORY_BYTES);
        add_card(&end, "HISTORY %.*s", length, at);
        at += length;
    }
    add_card(&end, "END");
    array->offset = round_up(end - head, FITS_BLOCK_BYTES);
    return writer_put_head(array, head, array->offset,
                           array->offset + round_up(array_bytes(&array->info), FITS_BLOCK_BYTES), arena->error);
}

const Writer FITS_WRITER = {.fit = fit,
                            .lay_out = lay_out,
                            .read_stamp = writer_read_stamp,
                            .change_stamp = writer_change_stamp,
                            .keeps_placement = FITS_PLACEMENT};
