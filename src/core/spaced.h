/* Copying runs of bytes that lie a fixed distance apart, in host memory. */
#ifndef CORE_SPACED_H
#define CORE_SPACED_H

#include "core/shared.h"

static inline __attribute__((always_inline)) void copy_each(char *to, int64_t to_stride, const char *from,
                                                            int64_t from_stride, int64_t count, int64_t bytes)
{
    for (int64_t i = 0; i < count; i++)
        memcpy(to + i * to_stride, from + i * from_stride, bytes);
}

/* A constant size saves a call for each element. */
static inline void copy_spaced(char *to, int64_t to_stride, const char *from, int64_t from_stride, int64_t count,
                               int64_t bytes)
{
    if (bytes == 1)
        copy_each(to, to_stride, from, from_stride, count, 1);
    else if (bytes == 2)
        copy_each(to, to_stride, from, from_stride, count, 2);
    else if (bytes == 4)
        copy_each(to, to_stride, from, from_stride, count, 4);
    else if (bytes == 8)
        copy_each(to, to_stride, from, from_stride, count, 8);
    else
        copy_each(to, to_stride, from, from_stride, count, bytes);
}

#endif
