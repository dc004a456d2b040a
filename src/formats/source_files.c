#include "formats/source_files.h"

#include "formats/coherence.h"
#include "formats/hdf5/signature.h"

#include <errno.h>
#include <fcntl.h>
#include <search.h>
#include <sys/file.h>
#include <unistd.h>

static int compare_files(const void *left, const void *right)
{
    const struct stat *a = &((const SourceFile *)left)->seen, *b = &((const SourceFile *)right)->seen;
    if (a->st_dev != b->st_dev)
        return a->st_dev < b->st_dev ? -1 : 1;
    return (a->st_ino > b->st_ino) - (a->st_ino < b->st_ino);
}

static SourceFile *add_new(SourceFiles *files, SourceFile model, Arena *arena, Error *error)
{
    model.path = arena_format(arena, "%s", model.path);
    SourceFile **list = arena_grow(arena, (void *)files->list, files->count, sizeof(SourceFile *));
    SourceFile *file = list && *model.path ? arena_allocate(arena, sizeof *file) : NULL;
    if (!file || !tsearch(memcpy(file, &model, sizeof model), &files->known, compare_files)) {
        error_set(error, STATUS_FAILED, "out of host memory");
        return NULL;
    }
    files->grow |= file->grows;
    files->list = list;
    return list[files->count++] = file;
}

SourceFile *source_files_add(SourceFiles *files, const char *path, int fd, Arena *arena, Error *error)
{
    SourceFile model = {0};
    if (fstat(fd, &model.seen) != 0)
        error_set_system(error, errno, "cannot open %s", path);
    else if (!S_ISREG(model.seen.st_mode))
        error_set(error, STATUS_FAILED, "%s is %s", path,
                  S_ISDIR(model.seen.st_mode) ? "a folder" : "not a regular file");
    else if (flock(fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        error_set(error, STATUS_FAILED, "%s is open for writing in another program; close it there first", path);
    if (!error_ok(error))
        return NULL;
    SourceFile **known = tfind(&model, &files->known, compare_files);
    if (known)
        return *known;
    model.path = path;
    model.grows = hdf5_holder_of(fd) == HOLDER_SWMR;
    return add_new(files, model, arena, error);
}

SourceFile *source_files_add_path(SourceFiles *files, const char *path, Arena *arena, Error *error)
{
    coherence_refresh(path);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0) {
        error_set_system(error, errno, "cannot open %s", path);
        return NULL;
    }
    SourceFile *file = source_files_add(files, path, fd, arena, error);
    close(fd);
    return file;
}

void source_files_add_part(SourceFiles *files, SourcePart part, Arena *arena)
{
    SourcePart *parts = arena_grow(arena, files->parts, files->part_count, sizeof *parts);
    if (!parts)
        return;
    files->parts = parts;
    parts[files->part_count++] = part;
}

static SourceFile *take_in(SourceFiles *files, const SourceFile *file, Arena *arena)
{
    SourceFile **known = tfind(file, &files->known, compare_files);
    return known ? *known : add_new(files, *file, arena, arena->error);
}

const SourceFile *source_files_merge(SourceFiles *files, const SourceFiles *other, Arena *arena)
{
    for (int i = 0; i < other->count; i++)
        take_in(files, other->list[i], arena);
    for (int i = -1; i < other->part_count && other->own.file && error_ok(arena->error); i++) {
        SourcePart part = i < 0 ? other->own : other->parts[i];
        part.file = take_in(files, part.file, arena);
        if (files->own.file)
            source_files_add_part(files, part, arena);
        else
            files->own = part;
    }
    return other->count > 0 && error_ok(arena->error) ? take_in(files, other->list[0], arena) : NULL;
}

void source_files_end(SourceFiles *files)
{
    tdestroy(files->known, arena_keeps);
    files->known = NULL;
}

const SourceFile *source_files_find(const SourceFiles *files, const struct stat *file)
{
    for (int i = 0; i < files->count; i++)
        if (file_same(&files->list[i]->seen, file))
            return files->list[i];
    return NULL;
}

bool source_file_compare(const SourceFile *file, const struct stat *now, Error *error)
{
    bool same = now && (file->grows ? file_same(now, &file->seen) && now->st_size >= file->seen.st_size
                                    : file_unchanged(now, &file->seen));
    return same || error_set(error, STATUS_FAILED, "%s changed while the job was running", file->path);
}

bool source_file_check(const SourceFile *file, Error *error)
{
    struct stat now;
    return source_file_compare(file, coherence_stat(file->path, &now) ? &now : NULL, error);
}
