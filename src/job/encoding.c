#include "job/encoding.h"

#include <iconv.h>

static char *from_utf16(const char *name, const char *bytes, size_t *length, Arena *arena)
{
    size_t capacity = 2 * *length, room = capacity;
    char *text = arena_allocate(arena, capacity + 1), *out = text, *in = (char *)bytes;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    bool opened = (intptr_t)converter != -1;
    bool good = text && opened && iconv(converter, &in, length, &out, &room) != (size_t)-1;
    if (opened)
        iconv_close(converter);
    *length = capacity - room;
    if (!good)
        error_set(arena->error, STATUS_REFUSED, "%s: cannot be read as UTF-16; save it as UTF-8", name);
    return text;
}

char *encoding_decode(const char *name, const char *bytes, size_t length, Arena *arena)
{
    bool utf16 = length >= 2 && (memcmp(bytes, "\xFF\xFE", 2) == 0 || memcmp(bytes, "\xFE\xFF", 2) == 0);
    char *text = utf16 ? from_utf16(name, bytes, &length, arena) : arena_text(arena, bytes, length);
    if (!error_ok(arena->error))
        return NULL;
    if (strlen(text) != length) {
        error_set(arena->error, STATUS_REFUSED, "%s: is not a text file; a job is INI text in UTF-8", name);
        return NULL;
    }
    char *out = text;
    for (const char *in = text + (strncmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0); *in; in++)
        if (*in != '\r')
            *out++ = *in;
        else if (in[1] != '\n')
            *out++ = '\n';
    *out = '\0';
    return text;
}
