/* Pixels that lie in a file without gaps: a contiguous dataset, or scratch. */
#ifndef IO_REGION_H
#define IO_REGION_H

#include "core/error.h"
#include "core/view.h"

typedef struct Region {
    int fd;
    int64_t offset;
    Rect rect; /* what it holds */
    const char *name;
} Region;

/* The view is dense host memory, and lies inside the region. */
bool region_read(const Region *region, const View *to, int threads, Error *error);
bool region_write(const Region *region, const View *from, int threads, Error *error);

#endif
