#include "io/region.h"

#include "io/file.h"

/* Returns 0 or an errno value. */
static int region_move(const Region *region, const View *view, int threads, bool writing)
{
    Rect rect = view->rect, held = region->rect;
    int64_t pixel = view->channels * type_size(view->type);
    /* The view is `runs` stretches of the file, each as long as can be. */
    int64_t run = rect.columns * pixel, rows = rect.rows, frames = rect.frames;
    if (rect.columns == held.columns) {
        run *= rows;
        rows = 1;
        if (rect.rows == held.rows) {
            run *= frames;
            frames = 1;
        }
    }
    const int64_t chunk = 256 * KIB;
    int64_t runs = frames * rows, chunks = divide_up(run, chunk);
    int code = 0;
#pragma omp parallel for num_threads(threads) if (runs * chunks > 2) reduction(max : code)
    for (int64_t i = 0; i < runs * chunks; i++) {
        int64_t frame = rect.frame - held.frame + i / chunks / rows, row = rect.row - held.row + i / chunks % rows;
        int64_t at = i % chunks * chunk, bytes = least(chunk, run - at);
        int64_t offset =
            region->offset + ((frame * held.rows + row) * held.columns + rect.column - held.column) * pixel + at;
        char *data = view->data + i / chunks * run + at;
        if (code <= 0) /* a thread starts with the least int */
            code = writing ? file_write(region->fd, data, bytes, offset) : file_read(region->fd, data, bytes, offset);
    }
    return code;
}

bool region_read(const Region *region, const View *to, int threads, Error *error)
{
    int code = region_move(region, to, threads, false);
    return code == 0 || error_set_system(error, code, "cannot read %s", region->name);
}

bool region_write(const Region *region, const View *from, int threads, Error *error)
{
    int code = region_move(region, from, threads, true);
    return code == 0 || error_set_system(error, code, "cannot write %s", region->name);
}
