#include "engine/compile/cache.h"

#include "core/checksum.h"
#include "formats/file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>

#define LARGEST_IMAGE (64 * MIB)

static uint32_t check_bytes(uint32_t start, const char *data, size_t bytes)
{
    return (uint32_t)crc32_z(start, (const unsigned char *)data, bytes);
}

CacheKey cache_key(const char *target, const char *source)
{
    CacheKey key = {HASH_START, check_bytes(check_bytes(0, target, strlen(target)), source, strlen(source))};
    hash_mix(&key.name, target, (int64_t)strlen(target));
    hash_mix(&key.name, source, (int64_t)strlen(source));
    return key;
}

/* NULL if there is no place for one. */
static char *find_folder(Arena *arena)
{
    const char *own = getenv("GPUBATCH_CACHE"), *caches = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (own && *own)
        return arena_format(arena, "%s", own);
    if (caches && *caches == '/')
        return arena_format(arena, "%s/gpubatch", caches);
    return home && *home ? arena_format(arena, "%s/.cache/gpubatch", home) : NULL;
}

static const char *path_in(const char *folder, CacheKey key, Arena *arena)
{
    return arena_format(arena, "%s/%016" PRIx64 ".kernel", folder, key.name);
}

/* The file is the image, and then its checksum. */
char *cache_read(CacheKey key, size_t *bytes, Arena *arena)
{
    const char *folder = find_folder(arena);
    int fd = folder ? open(path_in(folder, key, arena), O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (fd < 0)
        return NULL;
    struct stat file;
    uint32_t checksum = 0;
    /* A kernel is code, so one that another user has put there is not run. */
    bool sound = fstat(fd, &file) == 0 && S_ISREG(file.st_mode) && file.st_uid == geteuid() &&
                 file.st_size > (int64_t)sizeof checksum && file.st_size <= LARGEST_IMAGE;
    *bytes = sound ? file.st_size - sizeof checksum : 0;
    char *image = sound ? arena_allocate(arena, *bytes) : NULL;
    sound = image && file_read_at(fd, image, (int64_t)*bytes, 0) == 0 &&
            file_read_at(fd, &checksum, sizeof checksum, (int64_t)*bytes) == 0;
    close(fd);
    return sound && checksum == check_bytes(key.check, image, *bytes) ? image : NULL;
}

static void make_folders(char *folder)
{
    for (char *slash = folder; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(folder, 0700);
        *slash = '/';
    }
    mkdir(folder, 0700);
}

void cache_write(CacheKey key, const char *image, size_t bytes, Arena *arena)
{
    char *folder = find_folder(arena);
    if (!folder)
        return;
    make_folders(folder);
    char *hidden = arena_format(arena, "%s/.kernel-XXXXXX", folder);
    int fd = error_ok(arena->error) ? mkostemp(hidden, O_CLOEXEC) : -1;
    if (fd < 0)
        return;
    uint32_t checksum = check_bytes(key.check, image, bytes);
    bool whole = file_write_at(fd, image, (int64_t)bytes, 0) == 0 &&
                 file_write_at(fd, &checksum, sizeof checksum, (int64_t)bytes) == 0;
    if (close(fd) != 0 || !whole || rename(hidden, path_in(folder, key, arena)) != 0)
        unlink(hidden);
}
