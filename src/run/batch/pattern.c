#include "run/batch/pattern.h"

#include "formats/file.h"

#include <unistd.h>

#define SPECIAL "*?[\\"

/* The length of the longest start of `text`, in whole names and within `limit`, that is a path that exists. */
static size_t existing_length(const char *text, size_t limit, Arena *arena)
{
    char *start = arena_text(arena, text, limit);
    for (size_t length = limit; length > 0 && error_ok(arena->error); length--)
        if (text[length] == '/' || !text[length]) {
            start[length] = '\0';
            if (access(start, F_OK) == 0)
                return length;
        }
    return 0;
}

/* And on from there, through the names that are not patterns. */
static size_t plain_length(const char *text, size_t length)
{
    size_t end = length + strcspn(text + length, SPECIAL);
    while (text[end] && end > length && text[end] != '/')
        end--;
    return end;
}

const char *pattern_of_item(const Entry *entry, int item, bool resolved, Arena *arena)
{
    const char *text = entry->items[item];
    size_t length = plain_length(text, existing_length(text, entry->filled_ends ? entry->filled_ends[item] : 0, arena));
    const char *start = arena_text(arena, text, length), *rest = text + length;
    if (resolved && (length > 0 || *text != '/')) {
        start = path_resolve(length > 0 ? start : ".", arena);
        rest = length > 0 ? rest : arena_format(arena, "/%s", rest);
    }
    char *pattern = start ? arena_allocate(arena, 2 * strlen(start) + strlen(rest) + 1) : NULL, *out = pattern;
    if (!pattern)
        return "";
    for (start += strcmp(start, "/") == 0 && *rest == '/'; *start; *out++ = *start++)
        if (strchr(SPECIAL, *start))
            *out++ = '\\';
    stpcpy(out, rest);
    return pattern;
}
