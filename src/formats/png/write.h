/*
 * A PNG in parts that can be made at once: a head, groups of rows that are deflated on their own, and a tail.
 * Written one after another they are a plain PNG with one zlib stream.
 */
#ifndef FORMATS_PNG_WRITE_H
#define FORMATS_PNG_WRITE_H

#include "core/array.h"
#include "core/view.h"
#include "formats/writer.h"

#define PNG_STAMP_KEYWORD "gpubatch stamp"

enum { PNG_FAST_LEVEL = LEVEL_UNSET, PNG_TAIL_BYTES = 30, PNG_LONGEST_ROW_BYTES = 1 << 30 };

/* The checksum of the rows so far, which the tail needs. Start from PNG_NO_ROWS. */
typedef GroupSum PngSum;

#define PNG_NO_ROWS ((PngSum){1, 0})

PngSum png_sum_join(PngSum first, PngSum second);

/* Returns the head's length, and writes it unless `out` is NULL. */
int64_t png_make_head(unsigned char *out, const ArrayInfo *info, const Record *record);
/* The chunk of the head that holds a stamp, at out + at. Returns its end. */
int64_t png_put_stamp(unsigned char *out, int64_t at, const char *stamp);
void png_make_tail(unsigned char out[PNG_TAIL_BYTES], PngSum sum);

/* The room that png_make_group needs at `out`. */
int64_t png_group_capacity(int64_t rows, int64_t row_bytes);
/* The most that it allocates for itself. */
int64_t png_group_work_bytes(int64_t rows, int64_t row_bytes);
/*
 * `rows` is dense host memory. Unless it starts the image, the row above it lies just before it.
 * Returns the group's length, or -1 if memory ran out. Thread-safe.
 */
int64_t png_make_group(unsigned char *out, const View *rows, int level, PngSum *sum);

#endif
