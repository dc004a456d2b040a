#include "formats/png/row_filter.h"

#include "formats/coding.h"
#include "formats/png/chunks.h"

#if defined(__x86_64__) && defined(__GLIBC__) && __has_attribute(target_clones)
#define ALSO_FOR_AVX2 __attribute__((target_clones("avx2", "default")))
#else
#define ALSO_FOR_AVX2
#endif

typedef unsigned char Byte;

static inline Byte distance(Byte a, Byte b)
{
    Byte high = a > b ? a : b, low = a < b ? a : b;
    return high - low;
}

/* In bytes alone, so that a vector holds twice as many. The corner can only win from between the other two. */
static inline Byte paeth(Byte left, Byte up, Byte corner)
{
    Byte to_left = distance(up, corner), to_up = distance(left, corner);
    Byte to_corner = (up >= corner) == (left >= corner) ? UINT8_MAX : distance(to_left, to_up);
    Byte nearer = to_left <= to_up ? left : up, to_nearer = to_left <= to_up ? to_left : to_up;
    return to_nearer <= to_corner ? nearer : corner;
}

static inline Byte guess(int filter, Byte left, Byte up, Byte corner)
{
    switch (filter) {
    case ROW_SUB:
        return left;
    case ROW_UP:
        return up;
    case ROW_AVERAGE:
        return (Byte)((left & up) + ((left ^ up) >> 1));
    default:
        return paeth(left, up, corner);
    }
}

static inline __attribute__((always_inline)) void subtract(Byte *restrict out, int filter, const Byte *row,
                                                           const Byte *above, int64_t bytes, int64_t pixel)
{
    for (int64_t i = 0; i < pixel; i++)
        out[i] = row[i] - guess(filter, 0, above[i], 0);
    for (int64_t i = pixel; i < bytes; i++)
        out[i] = row[i] - guess(filter, row[i - pixel], above[i], above[i - pixel]);
}

/* A constant gives each filter a loop of its own. */
ALSO_FOR_AVX2 static void subtract_any(Byte *restrict out, int filter, const Byte *row, const Byte *above,
                                       int64_t bytes, int64_t pixel)
{
    if (filter == ROW_NONE)
        memcpy(out, row, bytes);
    else if (filter == ROW_SUB)
        subtract(out, ROW_SUB, row, above, bytes, pixel);
    else if (filter == ROW_UP)
        subtract(out, ROW_UP, row, above, bytes, pixel);
    else if (filter == ROW_AVERAGE)
        subtract(out, ROW_AVERAGE, row, above, bytes, pixel);
    else
        subtract(out, ROW_PAETH, row, above, bytes, pixel);
}

void png_filter_row(unsigned char *out, int filter, const View *rows, int64_t y, unsigned char *spare)
{
    int64_t bytes = view_row_bytes(rows);
    const void *above = rows->rect.row + y > 0 ? view_row(rows, 0, y - 1) : memset(spare, 0, bytes);
    *out++ = (Byte)filter;
    subtract_any(out, filter, (const Byte *)view_row(rows, 0, y), above, bytes, rows->channels * type_size(rows->type));
    /* Filters treat each byte of a pixel alike, so their order can change afterwards. */
    coding_apply(CODING_BIG_ENDIAN, out, out, bytes, type_size(rows->type));
}
