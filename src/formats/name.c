#include "formats/name.h"

#include "formats/format.h"

static const char *dataset_normalise(const char *text, Arena *arena)
{
    char *dataset = arena_allocate(arena, strlen(text) + 2), *out = dataset;
    while (dataset && *text) {
        size_t length = strcspn(text, "/");
        if (length > 1 || (length == 1 && *text != '.')) {
            *out++ = '/';
            out = mempcpy(out, text, length);
        }
        text += length + (text[length] == '/');
    }
    return out == dataset ? NULL : dataset;
}

/* Other colons, as in a time of day, belong to the path. */
static const char *find_colon(const char *text, Arena *arena)
{
    for (const char *colon = strchr(text, ':'); colon; colon = strchr(colon + 1, ':')) {
        const Format *format = format_by_ending(text, (size_t)(colon - text));
        if (format && format->has_names)
            return colon;
    }
    const char *colon = strstr(text, ":/");
    if (!colon || !format_by_ending(text, strlen(text)))
        return colon;
    /* A dataset may be named like a file. */
    struct stat before;
    return stat(arena_text(arena, text, (size_t)(colon - text)), &before) == 0 && S_ISREG(before.st_mode) ? colon
                                                                                                          : NULL;
}

ArrayName array_name_parse(const char *text, Arena *arena)
{
    const char *colon = find_colon(text, arena);
    if (!colon)
        return (ArrayName){text, NULL};
    return (ArrayName){arena_text(arena, text, (size_t)(colon - text)), dataset_normalise(colon + 1, arena)};
}
