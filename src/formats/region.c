#include "formats/region.h"

#include "formats/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#define SHARE_BYTES (256 * KIB) /* that one thread moves at a time */
#define SHORTEST_MAPPED_RUN (4 * KIB)

/* A view as stretches of the file, each as long as can be, and cut into shares. */
typedef struct Runs {
    int64_t first, end; /* in the file, around them all */
    int64_t bytes, rows, count, shares;
    int64_t pitch, frame_stride;
} Runs;

typedef struct Share {
    int64_t offset, bytes;
    char *data;
} Share;

static Runs runs_of(const Region *region, const View *view)
{
    Rect rect = view->rect, held = region->rect;
    int64_t pixel = view->channels * type_size(view->type), frames = rect.frames;
    Runs runs = {.bytes = rect.columns * pixel, .rows = rect.rows, .pitch = held.columns * pixel};
    runs.frame_stride = held.rows * runs.pitch;
    runs.first = region->offset + (rect.frame - held.frame) * runs.frame_stride + (rect.row - held.row) * runs.pitch +
                 (rect.column - held.column) * pixel;
    runs.end = runs.first + (frames - 1) * runs.frame_stride + (rect.rows - 1) * runs.pitch + runs.bytes;
    if (rect.columns == held.columns) {
        runs.bytes *= rect.rows;
        runs.rows = 1;
        if (rect.rows == held.rows) {
            runs.bytes *= frames;
            frames = 1;
        }
    }
    runs.count = frames * runs.rows;
    runs.shares = divide_up(runs.bytes, SHARE_BYTES);
    return runs;
}

static Share share_at(const Runs *runs, const View *view, int64_t index)
{
    int64_t run = index / runs->shares, at = index % runs->shares * SHARE_BYTES;
    return (Share){runs->first + run / runs->rows * runs->frame_stride + run % runs->rows * runs->pitch + at,
                   least(SHARE_BYTES, runs->bytes - at), view->data + run * runs->bytes + at};
}

/* Faulting the pages in first is quicker, and turns what would be a SIGBUS into an error. */
static int write_mapped(char *to, Share share, int64_t page, Coding coding, int64_t size)
{
#ifdef MADV_POPULATE_WRITE
    int64_t before = (int64_t)((uintptr_t)to % page);
    if (madvise(to - before, before + share.bytes, MADV_POPULATE_WRITE) != 0 && errno != EINVAL && errno != EINTR)
        return errno == EFAULT ? ENOSPC : errno;
#else
    (void)page;
#endif
    coding_apply(coding, to, share.data, share.bytes, size);
    return 0;
}

static int write_share(const Region *region, Share share, int64_t size)
{
    if (region->coding == CODING_NATIVE)
        return file_write_at(region->fd, share.data, share.bytes, share.offset);
    char coded[64 * KIB];
    int code = 0;
    for (int64_t at = 0; at < share.bytes && code == 0; at += sizeof coded) {
        int64_t bytes = least(sizeof coded, share.bytes - at);
        coding_apply(region->coding, coded, share.data + at, bytes, size);
        code = file_write_at(region->fd, coded, bytes, share.offset + at);
    }
    return code;
}

typedef enum Way { WAY_READ, WAY_WRITE, WAY_MAP } Way;

/* Moves the shares [first, end). Returns 0 or an errno value. */
static int move_shares(const Region *region, const View *view, const Runs *runs, int64_t first, int64_t end,
                       int threads, Way way)
{
    Share last = share_at(runs, view, end - 1);
    int64_t page = sysconf(_SC_PAGESIZE), start = share_at(runs, view, first).offset / page * page,
            span = last.offset + last.bytes - start;
    char *mapping =
        way == WAY_MAP ? mmap(NULL, span, PROT_READ | PROT_WRITE, MAP_SHARED, region->fd, start) : MAP_FAILED;
    int code = 0;
#pragma omp parallel for num_threads(threads) if (end - first > 2) reduction(max : code)
    for (int64_t i = first; i < end; i++) {
        Share share = share_at(runs, view, i);
        if (code > 0) /* a thread starts with the least int */
            continue;
        if (mapping != MAP_FAILED)
            code = write_mapped(mapping + (share.offset - start), share, page, region->coding, type_size(view->type));
        else if (way != WAY_READ)
            code = write_share(region, share, type_size(view->type));
        else if ((code = file_read_at(region->fd, share.data, share.bytes, share.offset)) == 0)
            coding_undo(region->coding, share.data, share.bytes, type_size(view->type));
    }
    if (mapping != MAP_FAILED)
        munmap(mapping, span);
    return code;
}

bool region_read(const Region *region, const View *to, int threads, Error *error)
{
    Runs runs = runs_of(region, to);
    int code = move_shares(region, to, &runs, 0, runs.count * runs.shares, threads, WAY_READ);
    if (runs.count == 1 && runs.bytes > SHARE_BYTES)
        file_expect(region->fd, runs.end, runs.bytes);
    return code == 0 || error_set_system(error, code, "cannot read %s", region->name);
}

bool region_write(const Region *region, const View *from, int threads, Error *error)
{
    Runs runs = runs_of(region, from);
    /* Mapped pages count as the process's memory, so no more is mapped at a time than the view holds. */
    int64_t shares = runs.count * runs.shares, windows = divide_up(runs.end - runs.first, runs.count * runs.bytes);
    bool maps = region->maps && threads > 1 && shares > 2 * windows && runs.bytes >= SHORTEST_MAPPED_RUN;
    int64_t each = maps ? divide_up(shares, windows) : shares;
    int code = 0;
    for (int64_t first = 0; first < shares && code == 0; first += each)
        code =
            move_shares(region, from, &runs, first, least(first + each, shares), threads, maps ? WAY_MAP : WAY_WRITE);
    /* Pages that are only partly written yet would go out twice. A failure shows in the closing fsync. */
    if (region->flushes && runs.bytes >= 4 * SHORTEST_MAPPED_RUN)
        sync_file_range(region->fd, runs.first, runs.end - runs.first, SYNC_FILE_RANGE_WRITE);
    return code == 0 || error_set_system(error, code, "cannot write %s", region->name);
}
