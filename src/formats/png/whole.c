#include "formats/png/whole.h"

#include "formats/chunk_codec.h"
#include "formats/png/chunks.h"

#include <ctype.h>
#include <stdlib.h>

enum { WIDEST_PIXEL = 8, SIGNATURE_BYTES = 8 };

/* A row of zeros comes first, so that every row has one above it. */
static int64_t inflated_bytes(const Source *source, int64_t row_bytes)
{
    return (source->info.rows + 1) * (row_bytes + 1) + WIDEST_PIXEL;
}

int64_t png_whole_bytes(const Source *source, int64_t row_bytes)
{
    return source->files.own.file->seen.st_size + inflated_bytes(source, row_bytes);
}

unsigned char *png_whole_row(unsigned char *whole, int64_t row, int64_t row_bytes)
{
    return whole + (row + 1) * (row_bytes + 1) + 1;
}

static bool can_be_skipped(const unsigned char *name)
{
    return islower(name[0]) && isalpha(name[1]) && isalpha(name[2]) && isalpha(name[3]) && memcmp(name, "tRNS", 4) != 0;
}

/* Moves the compressed pixels to the start of the file's bytes. Returns their length, or -1. */
static int64_t gather_stream(unsigned char *file, int64_t size)
{
    int64_t length = 0;
    bool ended = false;
    for (int64_t at = SIGNATURE_BYTES; at + PNG_FRAME_BYTES <= size;) {
        int64_t bytes = png_number_at(file + at);
        const unsigned char *name = file + at + 4;
        at += bytes + PNG_FRAME_BYTES;
        if (at > size || chunk_checksum(name, bytes + 4) != png_number_at(name + 4 + bytes))
            return -1;
        if (memcmp(name, "IEND", 4) == 0)
            return length;
        if (memcmp(name, "IDAT", 4) == 0 && !ended) {
            memmove(file + length, name + 4, bytes);
            length += bytes;
        } else if (length > 0) {
            ended = true;
            if (!can_be_skipped(name))
                return -1;
        }
    }
    return -1;
}

/*
 * The header tells of the quickest level, at which writers such as OpenCV look for few matches. Such a stream is mostly
 * short codes of literals, unless it shrank much or hardly at all.
 */
static bool inflate_stream(unsigned char *to, int64_t bytes, const unsigned char *stream, int64_t length)
{
    bool literals = stream[1] >> 6 == 0 && length > bytes / 4 && length < bytes / 10 * 7;
    return (literals ? chunk_inflate_literals : chunk_inflate)((char *)to, bytes, (const char *)stream, length);
}

unsigned char *png_whole_inflate(const Source *source, int64_t row_bytes)
{
    int64_t size = source->files.own.file->seen.st_size, rows = source->info.rows,
            bytes = inflated_bytes(source, row_bytes);
    unsigned char *file = malloc(size), *whole = malloc(bytes);
    int64_t length = file && whole && file_read_at(source->fd, file, size, 0) == 0 ? gather_stream(file, size) : -1;
    bool good = length > 1 && inflate_stream(whole + row_bytes + 1, rows * (row_bytes + 1), file, length);
    free(file);
    for (int64_t row = 0; good && row < rows; row++)
        good = png_whole_row(whole, row, row_bytes)[-1] <= ROW_PAETH;
    if (!good) {
        free(whole);
        return NULL;
    }
    memset(whole, 0, row_bytes + 1);
    memset(whole + bytes - WIDEST_PIXEL, 0, WIDEST_PIXEL);
    return whole;
}

/* A pixel's bytes side by side. Lanes past its end hold whatever follows it, and are never stored. */
typedef unsigned char Bytes __attribute__((vector_size(WIDEST_PIXEL)));
typedef short Lanes __attribute__((vector_size(2 * WIDEST_PIXEL)));

static inline Lanes load(const unsigned char *pixel)
{
    Bytes bytes;
    memcpy(&bytes, pixel, sizeof bytes);
    return __builtin_convertvector(bytes, Lanes);
}

static inline Lanes magnitude(Lanes x)
{
    return (x ^ (x >> 15)) - (x >> 15);
}

static inline Lanes choose(Lanes mask, Lanes set, Lanes clear)
{
    return (set & mask) | (clear & ~mask);
}

static inline Lanes paeth(Lanes left, Lanes up, Lanes corner)
{
    Lanes to_left = magnitude(up - corner), to_up = magnitude(left - corner),
          to_corner = magnitude(left + (up - corner - corner));
    return choose((to_left > to_up) | (to_left > to_corner), choose(to_up > to_corner, corner, up), left);
}

static inline __attribute__((always_inline)) void add_up_pixels(unsigned char *row, int64_t bytes, int pixel_bytes)
{
    unsigned char left[WIDEST_PIXEL] = {0};
    for (int64_t at = 0; at < bytes; at += pixel_bytes)
        for (int i = 0; i < pixel_bytes; i++)
            row[at + i] = left[i] += row[at + i];
}

static inline __attribute__((always_inline)) void unfilter_pixels(unsigned char *row, const unsigned char *above,
                                                                  int64_t bytes, int filter, int pixel_bytes)
{
    Lanes left = {0}, corner = {0};
    for (int64_t at = 0; at < bytes; at += pixel_bytes) {
        Lanes up = load(above + at);
        Lanes guess = filter == ROW_AVERAGE ? (left + up) >> 1 : paeth(left, up, corner);
        left = (load(row + at) + guess) & 0xFF;
        corner = up;
        Bytes pixel = __builtin_convertvector(left, Bytes);
        memcpy(row + at, &pixel, pixel_bytes);
    }
}

/* Constants give each filter and width a loop of its own. */
#define UNFILTER(width)                                                                                                \
    if (pixel_bytes == (width) && filter == ROW_SUB)                                                                   \
        add_up_pixels(out, row_bytes, width);                                                                          \
    else if (pixel_bytes == (width) && filter != ROW_NONE)                                                             \
    unfilter_pixels(out, above, row_bytes, filter == ROW_AVERAGE ? ROW_AVERAGE : ROW_PAETH, width)

void png_whole_unfilter(unsigned char *whole, int64_t row, int64_t row_bytes, int pixel_bytes)
{
    unsigned char *out = png_whole_row(whole, row, row_bytes);
    const unsigned char *above = png_whole_row(whole, row - 1, row_bytes);
    int filter = out[-1];
    if (filter == ROW_UP) {
        for (int64_t i = 0; i < row_bytes; i++)
            out[i] += above[i];
        return;
    }
    UNFILTER(1);
    UNFILTER(2);
    UNFILTER(3);
    UNFILTER(4);
    UNFILTER(6);
    UNFILTER(8);
}
