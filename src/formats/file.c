#include "formats/file.h"

#include "core/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/vfs.h>
#include <unistd.h>

static int move_bytes(int fd, char *data, int64_t bytes, int64_t offset, bool writing)
{
    for (int64_t done = 0; done < bytes;) {
        ssize_t moved = writing ? pwrite(fd, data + done, bytes - done, offset + done)
                                : pread(fd, data + done, bytes - done, offset + done);
        if (moved == 0)
            return writing ? ENOSPC : ENODATA;
        if (moved < 0 && errno != EINTR)
            return errno;
        done += greatest(moved, 0);
    }
    return 0;
}

int file_read_at(int fd, void *data, int64_t bytes, int64_t offset)
{
    return move_bytes(fd, data, bytes, offset, false);
}

int file_write_at(int fd, const void *data, int64_t bytes, int64_t offset)
{
    return move_bytes(fd, (char *)data, bytes, offset, true);
}

void file_expect(int fd, int64_t offset, int64_t bytes)
{
    posix_fadvise(fd, offset, bytes, POSIX_FADV_WILLNEED);
}

int file_reserve(int fd, int64_t offset, int64_t bytes)
{
    /* A request that must fail would first take all the room there is, from everyone. */
    struct statfs system;
    struct stat file;
    if (fstatfs(fd, &system) == 0 && fstat(fd, &file) == 0 && system.f_blocks > 0 &&
        (double)bytes > (double)system.f_bfree * (double)system.f_bsize + 512 * (double)file.st_blocks)
        return ENOSPC;
    /* Not posix_fallocate: where the call is missing, that writes to every block. */
    while (bytes > 0 && fallocate(fd, 0, offset, bytes) != 0)
        if (errno != EINTR)
            return errno == ENOSYS || errno == EINVAL ? ENOTSUP : errno;
    return 0;
}

bool file_can_map(int fd)
{
    struct statfs system;
    return fstatfs(fd, &system) == 0 &&
           (system.f_type == TMPFS_MAGIC || system.f_type == EXT4_SUPER_MAGIC || system.f_type == XFS_SUPER_MAGIC);
}

static int copy_stretch(int to, int from, off_t at, off_t end)
{
    if (lseek(to, at, SEEK_SET) < 0)
        return errno;
    while (at < end) {
        /* The first leaves the work to a server where there is one; the second works everywhere. */
        ssize_t moved = copy_file_range(from, &at, to, NULL, end - at, 0);
        if (moved <= 0)
            moved = sendfile(to, from, &at, end - at);
        if (moved <= 0)
            return moved ? errno : ENODATA;
    }
    return 0;
}

int file_copy(int to, int from, int64_t bytes)
{
    if (ioctl(to, FICLONE, from) == 0)
        return 0;
    int code = 0;
    for (off_t end = 0; end < bytes && code == 0;) {
        off_t start = lseek(from, end, SEEK_DATA);
        if (start < 0 && errno == ENXIO) /* the rest is a hole */
            break;
        off_t hole = start < 0 ? -1 : lseek(from, start, SEEK_HOLE);
        start = greatest(start, end);
        end = hole > start ? least(hole, bytes) : bytes;
        code = copy_stretch(to, from, start, end);
    }
    return code == 0 && ftruncate(to, bytes) != 0 ? errno : code;
}

int file_close_durably(int fd)
{
    int code = fsync(fd) != 0 && errno != EINVAL ? errno : 0;
    return close(fd) != 0 && !code ? errno : code;
}

char *file_load(const char *path, size_t limit, size_t *length, Arena *arena)
{
    FILE *file = fopen(path, "rbe");
    if (!file) {
        error_set_system(arena->error, errno, "cannot open %s", path);
        return NULL;
    }
    char *data = arena_allocate(arena, limit + 1); /* pages that are not touched cost nothing */
    *length = data ? fread(data, 1, limit + 1, file) : 0;
    if (ferror(file))
        error_set_system(arena->error, errno, "cannot read %s", path);
    else if (*length > limit)
        error_set(arena->error, STATUS_FAILED, "%s is larger than %s", path, text_bytes((int64_t)limit).text);
    fclose(file);
    return error_ok(arena->error) ? data : NULL;
}

int file_open_scratch(const char *folder, int64_t bytes, bool *reserved, Error *error)
{
    int fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (fd < 0) {
        char path[PATH_MAX] = "";
        text_append(path, sizeof path, "%s/.gpubatch-scratch-XXXXXX", folder);
        fd = mkostemp(path, O_CLOEXEC);
        if (fd >= 0)
            unlink(path);
    }
    int code = fd < 0 ? errno : file_reserve(fd, 0, bytes);
    *reserved = code == 0;
    if (code == 0 || code == ENOTSUP)
        return fd;
    error_set_system(error, code, "cannot make a scratch file of %s in %s", text_bytes(bytes).text, folder);
    if (fd >= 0)
        close(fd);
    return -1;
}

bool folder_is_in_memory(const char *folder)
{
    struct statfs system;
    return statfs(folder, &system) == 0 && (system.f_type == TMPFS_MAGIC || system.f_type == RAMFS_MAGIC);
}

bool file_same(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

bool file_unchanged(const struct stat *a, const struct stat *b)
{
    return file_same(a, b) && a->st_size == b->st_size && a->st_mtim.tv_sec == b->st_mtim.tv_sec &&
           a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

char *path_folder(const char *path, Arena *arena)
{
    const char *slash = strrchr(path, '/');
    return slash ? arena_text(arena, path, greatest(slash - path, 1)) : arena_text(arena, ".", 1);
}

const char *path_leaf(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool path_lies_below(const char *inner, const char *outer)
{
    return strncmp(inner, outer, strlen(outer)) == 0 && inner[strlen(outer)] == '/';
}

/* Recursion ends because each call takes a shorter path or follows a link, and realpath refuses loops of links. */
char *path_resolve(const char *path, Arena *arena) /* NOLINT(misc-no-recursion) */
{
    char found[PATH_MAX];
    if (realpath(path, found))
        return arena_format(arena, "%s", found);
    if (errno != ENOENT || strcmp(path, ".") == 0) {
        error_set_system(arena->error, errno, "%s", path);
        return NULL;
    }
    const char *folder = path_resolve(path_folder(path, arena), arena), *leaf = path_leaf(path);
    if (!folder || !error_ok(arena->error))
        return NULL;
    ssize_t length = readlink(path, found, sizeof found - 1);
    if (length > 0) {
        found[length] = '\0';
        return path_resolve(found[0] == '/' ? found : arena_format(arena, "%s/%s", folder, found), arena);
    }
    if (strcmp(leaf, "..") == 0)
        return path_folder(folder, arena);
    if (!*leaf || strcmp(leaf, ".") == 0)
        return (char *)folder;
    char *joined = arena_format(arena, "%s/%s", folder[1] ? folder : "", leaf);
    return realpath(joined, found) ? arena_format(arena, "%s", found) : joined;
}
