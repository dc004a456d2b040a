#include "io/region.h"

#include "io/file.h"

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
static int write_mapped(char *to, Share share, int64_t page)
{
#ifdef MADV_POPULATE_WRITE
    int64_t before = (int64_t)((uintptr_t)to % page);
    if (madvise(to - before, before + share.bytes, MADV_POPULATE_WRITE) != 0 && errno != EINVAL && errno != EINTR)
        return errno == EFAULT ? ENOSPC : errno;
#else
    (void)page;
#endif
    memcpy(to, share.data, share.bytes);
    return 0;
}

/* Returns 0 or an errno value. */
static int move_runs(const Region *region, const View *view, const Runs *runs, int threads, bool writing)
{
    int64_t page = sysconf(_SC_PAGESIZE), start = runs->first / page * page, shares = runs->count * runs->shares;
    bool maps = writing && region->maps && threads > 1 && shares > 2 && runs->bytes >= SHORTEST_MAPPED_RUN;
    char *mapping =
        maps ? mmap(NULL, runs->end - start, PROT_READ | PROT_WRITE, MAP_SHARED, region->fd, start) : MAP_FAILED;
    int code = 0;
#pragma omp parallel for num_threads(threads) if (shares > 2) reduction(max : code)
    for (int64_t i = 0; i < shares; i++) {
        Share share = share_at(runs, view, i);
        if (code > 0) /* a thread starts with the least int */
            continue;
        code = mapping != MAP_FAILED ? write_mapped(mapping + (share.offset - start), share, page)
               : writing             ? file_write(region->fd, share.data, share.bytes, share.offset)
                                     : file_read(region->fd, share.data, share.bytes, share.offset);
    }
    if (mapping != MAP_FAILED)
        munmap(mapping, runs->end - start);
    return code;
}

bool region_read(const Region *region, const View *to, int threads, Error *error)
{
    Runs runs = runs_of(region, to);
    int code = move_runs(region, to, &runs, threads, false);
    /* What follows is most likely next, and the disk can fetch it meanwhile. */
    if (runs.count == 1 && runs.bytes > SHARE_BYTES)
        posix_fadvise(region->fd, runs.end, runs.bytes, POSIX_FADV_WILLNEED);
    return code == 0 || error_set_system(error, code, "cannot read %s", region->name);
}

bool region_write(const Region *region, const View *from, int threads, Error *error)
{
    Runs runs = runs_of(region, from);
    int code = move_runs(region, from, &runs, threads, true);
    /* Pages that are only partly written yet would go out twice. A failure shows in the closing fsync. */
    if (region->flushes && runs.bytes >= 4 * SHORTEST_MAPPED_RUN)
        sync_file_range(region->fd, runs.first, runs.end - runs.first, SYNC_FILE_RANGE_WRITE);
    return code == 0 || error_set_system(error, code, "cannot write %s", region->name);
}
