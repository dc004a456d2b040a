#include "formats/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

bool writer_put_head(const StoredArray *array, const void *head, int64_t bytes, int64_t length, Error *error)
{
    if (!error_ok(error))
        return false;
    int fd = open(array->path, O_WRONLY | O_TRUNC | O_CLOEXEC);
    int code = fd < 0 ? errno : file_write_at(fd, head, bytes, 0);
    if (code == 0 && length > bytes && ftruncate(fd, length) != 0)
        code = errno;
    if (fd >= 0 && close(fd) != 0 && code == 0)
        code = errno;
    return code == 0 || error_set_system(error, code, "cannot write %s", array->label);
}

/* Returns where its text starts in the file, or -1. */
static int64_t find_stamp(int fd, Label *stamp)
{
    char head[2 * KIB + 1] = "";
    ssize_t length = pread(fd, head, sizeof head - 1, 0);
    const char *text = length > 0 ? memmem(head, length, STAMP_PREFIX, strlen(STAMP_PREFIX)) : NULL;
    *stamp = (Label){""};
    if (!text)
        return -1;
    text += strlen(STAMP_PREFIX);
    text_append(stamp->text, sizeof stamp->text, "%.*s", (int)strspn(text, "0123456789abcdef.?"), text);
    return text - head;
}

/* Where the build cannot read the format, the stamp alone has to do. */
static bool is_whole(const Reader *reader, int fd, const char *path)
{
    Error error = {0};
    Arena arena = {.error = &error};
    SourceFile file = {.path = path};
    Source source = {.name.path = path, .arena = &arena, .label = path, .files.own.file = &file, .fd = fd};
    bool whole = !reader || (fstat(fd, &file.seen) == 0 && reader->open(&source, &error));
    if (source.state)
        reader->close(&source);
    arena_release(&arena);
    return whole;
}

Label writer_read_stamp(const Reader *reader, const char *path, const char *name)
{
    (void)name;
    Label stamp = {""};
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return stamp;
    bool good = find_stamp(fd, &stamp) >= 0 && is_whole(reader, fd, path);
    close(fd);
    return good ? stamp : (Label){""};
}

bool writer_change_stamp(const char *path, const char *name, const char *stamp)
{
    (void)name;
    int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return false;
    Label old;
    int64_t at = find_stamp(fd, &old);
    bool good =
        at >= 0 && strlen(old.text) == strlen(stamp) && file_write_at(fd, stamp, (int64_t)strlen(stamp), at) == 0;
    return close(fd) == 0 && good;
}

static bool is_picture_type(Type type, Type widest)
{
    return type == TYPE_UINT8 || type == widest;
}

const char *writer_fit_picture(StoredArray *array, Type widest, Arena *arena)
{
    ArrayInfo *info = &array->info;
    if (!is_picture_type(info->type, widest) && info->picture && is_picture_type(info->picture->type, widest))
        info->type = info->picture->type;
    if (!is_picture_type(info->type, widest))
        return arena_format(arena, "which is %s; set dtype = uint8%s, or draw it with op = render",
                            type_name(info->type), widest == TYPE_UINT8 ? "" : " or uint16");
    if (info->frames != 1)
        return arena_format(arena,
                            "a stack of %lld; put ${step.frame} in the name for a file a frame, take one frame with "
                            "op = copy, or write TIFF",
                            (long long)info->frames);
    return info->rows < 1 || info->columns < 1
               ? arena_format(arena, "which is %s; write HDF5", array_shape_label(info).text)
               : NULL;
}
