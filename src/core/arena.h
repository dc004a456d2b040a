/* Small allocations that all live as long as one job. */
#ifndef CORE_ARENA_H
#define CORE_ARENA_H

#include "core/error.h"

typedef struct Arena {
    struct ArenaBlock *last;
    Error *error;
} Arena;

/* Zeroed memory, or NULL with the arena's error set. */
void *arena_allocate(Arena *arena, size_t bytes);

/* On failure these set the error and return an empty string, which must not be written to. */
char *arena_text(Arena *arena, const char *text, size_t length);
char *arena_format(Arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);

/* Returns `items`, or a larger copy, with room for one more than `count`. NULL on failure. */
void *arena_grow(Arena *arena, void *items, int count, size_t item_bytes);

/* Lists the strings that lie one after another in `packed`, and then NULL. `count` may be NULL. NULL on failure. */
const char **arena_unpack(Arena *arena, const char *packed, size_t length, int64_t *count);

void arena_release(Arena *arena);
/* Does nothing, for a container of the C library that would free what the arena owns. */
void arena_keeps(void *memory);

/* Zeroed memory that the caller frees. NULL if the error is set, before or by this call. */
void *host_allocate(int64_t bytes, Error *error);

#endif
