#include "formats/source.h"

#include "formats/coherence.h"
#include "formats/format.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#define LARGEST_CACHE (64 * MIB)
#define LARGEST_GROWN_CACHE (2048 * MIB)

static const Reader *choose_reader(Source *source, Error *error)
{
    const char *path = source->label = source->name.path;
    const SourceFile *file = source_files_add(&source->files, path, source->fd, source->arena, error);
    if (!file)
        return NULL;
    source->files.own.file = file;
    const Format *format = format_by_content(source->fd);
    if (!format)
        format_refuse_unknown(source->fd, path, file->seen.st_size, error);
    else if (!format->reader)
        format_refuse_unbuilt(format, path, error);
    else if (!format->has_names && source->name.dataset)
        error_set(error, STATUS_FAILED, "%s is a %s file, which has no dataset %s", path, format->name,
                  source->name.dataset);
    else
        return format->reader;
    return NULL;
}

static void refuse_unopened(const Source *source, int code, Error *error)
{
    const char *path = source->name.path, *hint = "";
    char *shown = arena_format(source->arena, "%s", path);
    text_make_printable(shown);
    if (code == ENOENT && strcmp(shown, path) != 0)
        hint = "; the name is not printable UTF-8, so save the job as UTF-8";
    else if (code == ENOENT && strstr(path, "://"))
        hint = "; an input is a local file, so download it first";
    else if (code == ENOENT && strchr(path, '\\'))
        hint = "; write folders with /, not \\";
    else if (code == ENOENT && strpbrk(path, "*?["))
        hint = "; an input is one file, so stack them with op = join, or give a pattern to foreach in [job], and read "
               "${FILE}";
    error_set(error, STATUS_FAILED, "cannot open %s: %s%s", path, strerror(code), hint);
}

static bool check_named_file(const Source *source, Error *error)
{
    struct stat now;
    return source_file_compare(source->files.list[0], fstat(source->fd, &now) == 0 ? &now : NULL, error);
}

bool source_open(Source *source, Error *error)
{
    bool good = false;
    coherence_refresh(source->name.path);
    source->fd = open(source->name.path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (source->fd < 0) {
        refuse_unopened(source, errno, error);
    } else if (!source->reader) {
        source->reader = choose_reader(source, error);
        good = source->reader != NULL;
    } else if (flock(source->fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        error_set(error, STATUS_FAILED, "%s is open for writing in another program; close it there first",
                  source->name.path);
    } else {
        good = check_named_file(source, error);
    }
    if (good && source->reader->open(source, error))
        return true;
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
    source_files_end(&source->files);
    if (opened && source->files.grow)
        source_note(source, "it is being written in SWMR mode, or was left so, and what has been flushed is read");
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
    if (source->suspect && !source->suspect_read)
        source->suspect_read = view_holds(to, source->suspect->low, source->suspect->high, threads);
    /* HDF5 reads zeros past the end of a file that is cut short while it is open. */
    return check_named_file(source, error);
}

void source_finish(Source *source, Error *error)
{
    if (!source->state)
        return;
    struct stat now;
    if (error_ok(error))
        source_file_compare(source->files.list[0], coherence_fstat(source->fd, &now) ? &now : NULL, error);
    for (int i = 1; i < source->files.count && error_ok(error); i++)
        source_file_check(source->files.list[i], error);
    source_close(source);
}

void source_settle_type(Source *source, bool holds_nan)
{
    source->type_is_open = false;
    source->corrected |= holds_nan;
    if (holds_nan)
        source_note(source, "it has missing cells, so it is read as %s with NaN in them; raw = yes reads it as stored",
                    type_name(source->info.type));
    else
        source->info.type = source->integers.type;
}

int source_list_names(const char *path, const char ***names, Arena *arena)
{
    Error ignored = {0};
    Source source = {.name.path = path, .arena = arena, .fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    if (source.fd < 0)
        return 0;
    const Reader *reader = choose_reader(&source, &ignored);
    int count = reader && reader->list ? reader->list(&source, names) : 0;
    source_files_end(&source.files);
    close(source.fd);
    return count;
}

int64_t source_largest_cache(int64_t host_budget)
{
    return host_budget ? least(host_budget / 8, LARGEST_CACHE) : LARGEST_CACHE;
}

/* Half of the cache is decoded at once, and every thread should have a run of blocks in that. Returns its size. */
static int64_t choose_workers(Source *source, int64_t most, int threads)
{
    double run = 2.0 * (double)source->block_run * (double)source->chunk_bytes;
    double least_each = 2.0 * (double)source->chunk_bytes + (double)source->worker_bytes;
    source->workers = (int)clamp((int64_t)((double)most / least_each), 1, threads);
    return (int64_t)fmin(source->workers * run, (double)(most - source->workers * source->worker_bytes));
}

void source_size_cache(Source *source, int64_t host_budget, int threads)
{
    int64_t limit = source_largest_cache(host_budget);
    int64_t most = host_budget ? least(host_budget / 4, LARGEST_GROWN_CACHE) : LARGEST_GROWN_CACHE;
    if (source->chunk_group_bytes > 0) {
        bool groups = source->chunk_group_bytes <= most / 2;
        source->chunk = groups ? source->chunk_group : source->lone_chunk;
        source->chunk_bytes = groups ? source->chunk_group_bytes : source->lone_chunk_bytes;
    }
    if (source->worker_bytes > 0)
        limit = greatest(limit, choose_workers(source, most, threads));
    if (source->chunk_bytes > 0) {
        int64_t chunks = grid_count(source->chunk, array_rect(&source->info));
        source->cache_bytes = clamp(limit / source->chunk_bytes, 1, greatest(chunks, 1)) * source->chunk_bytes;
        source->workers = (int)least(source->workers, greatest(chunks, 1));
    } else if (source->part_bytes > 0) {
        /* The first is like the file of any other input, which is not counted. */
        int64_t open = clamp(limit / source->part_bytes, 1, source->part_limit);
        source->cache_bytes = (open - 1) * source->part_bytes;
    }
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
    /* Of HDF5's cache, up to half is decoded at once, from stored forms that are a little larger at worst. */
    int64_t decoding = source->worker_bytes > 0 ? source->cache_bytes + source->workers * source->worker_bytes
                                                : (source->cache_bytes + source->chunk_bytes) / 7 * 11;
    return (source->reads_whole ? source->whole_bytes : 0) + source->fixed_bytes + source->copies * read_bytes +
           decoding;
}
