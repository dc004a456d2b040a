#include "io/source.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

void source_note(Source *source, const char *format, ...)
{
    char text[sizeof source->note];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    text_append(source->note, sizeof source->note, "%s%s", *source->note ? "; " : "", text);
}

static const Reader *choose_reader(const Source *source, const struct stat *now, Error *error)
{
    const char *path = source->name.path;
    Format format = S_ISREG(now->st_mode) ? format_by_content(source->fd) : FORMAT_UNKNOWN;
    char magic[6] = "";
    if (!S_ISREG(now->st_mode))
        error_set(error, STATUS_FAILED, "%s is %s", path, S_ISDIR(now->st_mode) ? "a folder" : "not a regular file");
    else if (source->reader && !file_unchanged(now, &source->seen))
        error_set(error, STATUS_FAILED, "%s changed while the job was running", path);
    else if (flock(source->fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        error_set(error, STATUS_FAILED, "%s is open for writing in another program; close it there first", path);
    else if (format == FORMAT_PNG && source->name.dataset)
        error_set(error, STATUS_FAILED, "%s is a PNG, which has no dataset %s", path, source->name.dataset);
    else if (format != FORMAT_UNKNOWN)
        return format == FORMAT_PNG ? &PNG_READER : &HDF5_READER;
    else if (file_read(source->fd, magic, sizeof magic, 0) == 0 && memcmp(magic, "MATLAB", 6) == 0)
        error_set(error, STATUS_FAILED, "%s is an older MATLAB file; save it again with -v7.3", path);
    else if (memcmp(magic, "CDF", 3) == 0)
        error_set(error, STATUS_FAILED, "%s is classic netCDF; convert it with nccopy -k nc4", path);
    else
        error_set(error, STATUS_FAILED, "%s is %s", path, now->st_size ? "neither an HDF5 file nor a PNG" : "empty");
    return NULL;
}

static void refuse_unopened(const Source *source, int code, Error *error)
{
    const char *path = source->name.path, *hint = "";
    char *shown = arena_format(source->arena, "%s", path);
    text_make_printable(shown);
    if (code == ENOENT && strcmp(shown, path) != 0)
        hint = "; the name is not printable UTF-8, so save the job as UTF-8";
    else if (code == ENOENT && strchr(path, '\\'))
        hint = "; write folders with /, not \\";
    error_set(error, STATUS_FAILED, "cannot open %s: %s%s", path, strerror(code), hint);
}

bool source_open(Source *source, Error *error)
{
    struct stat now;
    source->fd = open(source->name.path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    const Reader *reader = NULL;
    if (source->fd < 0 || fstat(source->fd, &now) != 0)
        refuse_unopened(source, errno, error);
    else
        reader = choose_reader(source, &now, error);
    if (reader) {
        source->reader = reader;
        source->seen = now;
        source->id = (StoredId){.file = now};
        source->label = source->name.path;
        source->part_count = 0;
        source->note[0] = source->warning[0] = '\0';
        if (reader->open(source, error))
            return true;
    }
    if (source->state)
        source_close(source);
    else if (source->fd >= 0)
        close(source->fd);
    return false;
}

bool source_probe(Source *source, Error *error)
{
    bool opened = source_open(source, error);
    source_close(source);
    return opened;
}

void source_close(Source *source)
{
    if (!source->state)
        return;
    source->reader->close(source);
    source->state = NULL;
    close(source->fd);
}

bool source_read(Source *source, const View *to, int threads, Error *error)
{
    if (!error_ok(error) || !source->reader->read(source, to, threads, error))
        return false;
    /* HDF5 reads zeros past the end of a file that is cut short while it is open. */
    struct stat now;
    return (fstat(source->fd, &now) == 0 && file_unchanged(&now, &source->seen)) ||
           error_set(error, STATUS_FAILED, "%s changed while the job was running", source->name.path);
}

int64_t source_cache_needed(const Source *source, Rect rect)
{
    if (source->chunk_bytes == 0)
        return 0;
    /* Chunks of several frames are needed again for each. Otherwise a strip and its halo span two rows of chunks. */
    int64_t down = divide_up(rect.rows, source->chunk.rows) + 1,
            across = divide_up(rect.columns, source->chunk.columns);
    down = least(source->chunk.frames > 1 ? down : least(down, 2), divide_up(source->info.rows, source->chunk.rows));
    return (int64_t)fmin((double)down * (double)across * (double)source->chunk_bytes, 0x1p60);
}

int64_t source_host_bytes(const Source *source, int64_t read_bytes)
{
    /* Up to half of the cache is decoded at once, from stored forms that are a little larger at worst. */
    return (source->reads_whole ? source->whole_bytes : 0) + source->fixed_bytes + source->copies * read_bytes +
           (source->cache_bytes + source->chunk_bytes) / 7 * 11;
}
