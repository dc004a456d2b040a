/* Plain files. */
#ifndef FORMATS_FILE_H
#define FORMATS_FILE_H

#include "core/arena.h"

#include <sys/stat.h>

/* These move every byte and return 0, or return an errno value. Reading past the end gives ENODATA. */
int file_read_at(int fd, void *data, int64_t bytes, int64_t offset);
int file_write_at(int fd, const void *data, int64_t bytes, int64_t offset);
/* These bytes are most likely read next, so the disk can fetch them meanwhile. */
void file_expect(int fd, int64_t offset, int64_t bytes);
/* Claims disk space now, so that a full disk shows before any work. ENOTSUP where the file system cannot. */
int file_reserve(int fd, int64_t offset, int64_t bytes);
/* Whether writing reserved space through a shared mapping is known to be safe on the file's file system. */
bool file_can_map(int fd);
/* Fills the empty file `to` with the `bytes` of `from`. Holes stay holes, and blocks are shared where they can be. */
int file_copy(int to, int from, int64_t bytes);
/* Flushes to disk and closes. */
int file_close_durably(int fd);

/* The whole of a file or pipe, in the arena. NULL on failure, or if it is longer than `limit`. */
char *file_load(const char *path, size_t limit, size_t *length, Arena *arena);

/* A file of `bytes` in `folder` that has no name, and so cannot outlive the process. -1 on failure. */
int file_open_scratch(const char *folder, int64_t bytes, bool *reserved, Error *error);

/* Whether the folder's files are kept in memory. */
bool folder_is_in_memory(const char *folder);

bool file_same(const struct stat *a, const struct stat *b);
/* The same file, with the same size and time of modification. */
bool file_unchanged(const struct stat *a, const struct stat *b);

/* "a/b/c" gives "a/b" and "c"; "c" gives "." and "c". */
char *path_folder(const char *path, Arena *arena);
const char *path_leaf(const char *path);
/* Whether `inner` lies below `outer`, as a file in a folder or a dataset in a group. */
bool path_lies_below(const char *inner, const char *outer);
/* Absolute and free of links, for a path whose last parts need not exist. NULL on failure. */
char *path_resolve(const char *path, Arena *arena);

#endif
