/* Pixels that lie in a file without gaps: a contiguous dataset, or scratch. */
#ifndef FORMATS_REGION_H
#define FORMATS_REGION_H

#include "core/error.h"
#include "core/view.h"
#include "formats/coding.h"

typedef struct Region {
    int fd;
    int64_t offset;
    Rect rect; /* what it holds */
    const char *name;
    Coding coding;
    /*
     * Threads that write to one file wait for each other, unless they go through a mapping. That is safe only where
     * the space is reserved, no other node writes to the file, and file_can_map agrees.
     */
    bool maps;
    bool flushes; /* it must end up on disk, so writing out starts at once */
} Region;

/* The view is dense host memory, and lies inside the region. It is not empty. */
bool region_read(const Region *region, const View *to, int threads, Error *error);
bool region_write(const Region *region, const View *from, int threads, Error *error);

#endif
