#include "core/arena.h"

#include "core/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct ArenaBlock {
    struct ArenaBlock *previous;
    max_align_t data[];
} ArenaBlock;

void *arena_allocate(Arena *arena, size_t bytes)
{
    ArenaBlock *block = calloc(1, sizeof *block + bytes);
    if (!block) {
        error_set(arena->error, STATUS_FAILED, "out of host memory");
        return NULL;
    }
    block->previous = arena->last;
    arena->last = block;
    return block->data;
}

char *arena_text(Arena *arena, const char *text, size_t length)
{
    char *copy = arena_allocate(arena, length + 1);
    return copy ? memcpy(copy, text, length) : (char *)"";
}

char *arena_format(Arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t bytes = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = arena_allocate(arena, bytes);
    if (!text)
        return (char *)"";
    va_start(arguments, format);
    vsnprintf(text, bytes, format, arguments);
    va_end(arguments);
    return text;
}

void *arena_grow(Arena *arena, void *items, int count, size_t item_bytes)
{
    bool full = (count & (count - 1)) == 0; /* capacities are powers of two */
    if (!full)
        return items;
    void *larger = arena_allocate(arena, (count ? 2 * (size_t)count : 1) * item_bytes);
    return larger && count ? memcpy(larger, items, count * item_bytes) : larger;
}

const char **arena_unpack(Arena *arena, const char *packed, size_t length, int64_t *count)
{
    int64_t found = 0;
    for (size_t at = 0; at < length; at++)
        found += !packed[at];
    const char **list = arena_allocate(arena, (found + 1) * sizeof *list);
    for (int64_t i = 0; list && i < found; packed += strlen(packed) + 1)
        list[i++] = packed;
    if (count)
        *count = list ? found : 0;
    return list;
}

void arena_release(Arena *arena)
{
    while (arena->last) {
        ArenaBlock *block = arena->last;
        arena->last = block->previous;
        free(block);
    }
}

void arena_keeps(void *memory)
{
    (void)memory;
}

void *host_allocate(int64_t bytes, Error *error)
{
    if (!error_ok(error))
        return NULL;
    void *memory = calloc(1, greatest(bytes, 1));
    if (!memory)
        error_set(error, STATUS_FAILED, "out of host memory: could not allocate %s", text_bytes(bytes).text);
    return memory;
}
