/* The name of an array in a file: "photo.png", "data.h5", "data.h5:/group/dataset" or "sky.fits:/SCI". */
#ifndef FORMATS_NAME_H
#define FORMATS_NAME_H

#include "core/arena.h"

typedef struct ArrayName {
    const char *path;
    const char *dataset; /* "/a/b", with no empty or "." part; NULL if none was given */
} ArrayName;

ArrayName array_name_parse(const char *text, Arena *arena);

static inline const char *array_name_text(ArrayName name, Arena *arena)
{
    return name.dataset ? arena_format(arena, "%s:%s", name.path, name.dataset) : name.path;
}

#endif
