/* The notes, warnings and refusals that readers share. */
#include "formats/source.h"

#include <stdarg.h>
#include <stdio.h>

PRINTF_LIKE(3, 0)
static void add_remark(char *remarks, size_t capacity, const char *format, va_list arguments)
{
    char text[512];
    vsnprintf(text, sizeof text, format, arguments);
    if (!strstr(remarks, text))
        text_append(remarks, capacity, "%s%s", *remarks ? "; " : "", text);
}

void source_note(Source *source, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_remark(source->note, sizeof source->note, format, arguments);
    va_end(arguments);
}

void source_warn(Source *source, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_remark(source->warning, sizeof source->warning, format, arguments);
    va_end(arguments);
}

void source_refuse_name(const Source *source, const char *kind, const char *remark, const char **names, int count,
                        Error *error)
{
    enum { MOST_LISTED = 12 };
    Arena *arena = source->arena;
    const char *path = source->name.path;
    char *held = arena_format(arena, count ? "it holds " : "it holds no array of numbers");
    for (int i = 0; i < least(count, MOST_LISTED); i++)
        held = arena_format(arena, "%s%s%.120s", held, i ? ", " : "", names[i]);
    text_make_one_line(held);
    if (count > MOST_LISTED)
        held = arena_format(arena, "%s and %d more, which gpubatch --list shows", held, count - MOST_LISTED);
    if (source->name.dataset)
        error_set(error, STATUS_FAILED, "%s has no %s %s%s; %s", path, kind, source->name.dataset, remark, held);
    else if (count == 0)
        error_set(error, STATUS_FAILED, "%s holds no array of numbers; see gpubatch --list", path);
    else
        error_set(error, STATUS_FAILED, "name %s %s of %s, as in %s:/name; %s", strchr("aeiou", *kind) ? "an" : "a",
                  kind, path, path, held);
}

void *source_allocate(const Source *source, int64_t bytes, Error *error)
{
    void *memory = arena_allocate(source->arena, bytes);
    if (!memory)
        error_set(error, STATUS_FAILED, "out of host memory");
    return memory;
}
