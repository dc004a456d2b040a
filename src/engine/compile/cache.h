/*
 * Compiled kernels on disk, a file each, named by a hash of their source. The cache only saves time: a file that is
 * damaged is not there, and one that cannot be written is left out. Files appear whole, so jobs may race.
 */
#ifndef ENGINE_COMPILE_CACHE_H
#define ENGINE_COMPILE_CACHE_H

#include "core/arena.h"

typedef struct CacheKey {
    uint64_t name;
    uint32_t check; /* another hash, which the file's checksum goes on from */
} CacheKey;

CacheKey cache_key(const char *target, const char *source);
/* In the arena, or NULL. Neither sets the arena's error unless memory runs out. */
char *cache_read(CacheKey key, size_t *bytes, Arena *arena);
void cache_write(CacheKey key, const char *image, size_t bytes, Arena *arena);

#endif
