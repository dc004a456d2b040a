#include "formats/png/write.h"

#include "config.h"
#include "formats/png/chunks.h"

#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>

/* Appends a chunk made of two parts at out + at, if there is an `out`. Returns the new end. */
static int64_t put_chunk(unsigned char *out, int64_t at, const char *name, const void *data, size_t bytes,
                         const char *text)
{
    int64_t length = (int64_t)(bytes + strlen(text));
    if (out) {
        memcpy(mempcpy(out + at + 8, data, bytes), text, length - bytes);
        png_seal_chunk(out + at, name, length);
    }
    return at + length + PNG_FRAME_BYTES;
}

int64_t png_put_stamp(unsigned char *out, int64_t at, const char *stamp)
{
    return put_chunk(out, at, "tEXt", PNG_STAMP_KEYWORD, sizeof PNG_STAMP_KEYWORD, stamp);
}

int64_t png_make_head(unsigned char *out, const ArrayInfo *info, const Record *record)
{
    static const unsigned char SIGNATURE[] = {0x89, 'P', 'N', 'G', '\r', '\n', 0x1A, '\n'},
                               COLOUR_TYPES[] = {0, 4, 2, 6};
    static const char JOB_KEYWORD[] = "gpubatch job\0\0\0\0"; /* uncompressed, with no language or translation */
    unsigned char header[13] = {[8] = (unsigned char)(8 * type_size(info->type)), COLOUR_TYPES[info->channels - 1]};
    png_put_number(header, info->columns);
    png_put_number(header + 4, info->rows);
    if (out)
        memcpy(out, SIGNATURE, sizeof SIGNATURE);
    int64_t at = put_chunk(out, sizeof SIGNATURE, "IHDR", header, sizeof header, "");
    /* A colour profile is not valid on a grey image, nor the other way round. */
    if (info->picture && info->picture->colour == (info->channels >= 3)) {
        if (out)
            memcpy(out + at, info->picture->chunks, info->picture->chunk_bytes);
        at += (int64_t)info->picture->chunk_bytes;
    }
    at = put_chunk(out, at, "tEXt", "Software", sizeof "Software", PACKAGE_STRING);
    if (record->stamp)
        at = png_put_stamp(out, at, record->stamp);
    at = put_chunk(out, at, "iTXt", JOB_KEYWORD, sizeof JOB_KEYWORD, record->job);
    return put_chunk(out, at, "IDAT", "\x78\x01", 2, "");
}

void png_make_tail(unsigned char out[PNG_TAIL_BYTES], PngSum sum)
{
    unsigned char end[6] = {0x03, 0x00}; /* an empty final block */
    png_put_number(end + 2, sum.adler);
    put_chunk(out, put_chunk(out, 0, "IDAT", end, sizeof end, ""), "IEND", "", 0, "");
}

PngSum png_sum_join(PngSum first, PngSum second)
{
    return (PngSum){(int64_t)adler32_combine(first.adler, second.adler, second.length), first.length + second.length};
}

int64_t png_group_capacity(int64_t rows, int64_t row_bytes)
{
    int64_t filtered = rows * (row_bytes + 1);
    return filtered + filtered / 7 + 64; /* deflate's worst case is an eighth and a sixty-fourth more */
}

static inline unsigned char paeth(short left, short up, short corner)
{
    short to_left = (short)abs(up - corner), to_up = (short)abs(left - corner),
          to_corner = (short)abs(left + up - 2 * corner);
    short other = (short)(to_up <= to_corner ? up : corner);
    return (unsigned char)(((to_left <= to_up) & (to_left <= to_corner)) ? left : other);
}

/* Both rows are preceded by a pixel of zeros. Returns the size of the residues, the usual guess at their cost. */
static int64_t filter_row(unsigned char *restrict out, int filter, const unsigned char *row, const unsigned char *above,
                          int64_t bytes, int64_t pixel)
{
    *out++ = (unsigned char)filter;
    if (filter == ROW_PAETH)
        for (int64_t i = 0; i < bytes; i++)
            out[i] = row[i] - paeth(row[i - pixel], above[i], above[i - pixel]);
    else
        for (int64_t i = 0; i < bytes; i++)
            out[i] = row[i] - (filter == ROW_SUB ? row[i - pixel] : filter == ROW_UP ? above[i] : 0);
    int64_t cost = 0;
    for (int64_t start = 0; start < bytes; start += MIB) {
        int part = 0;
        for (int64_t i = start; i < least(bytes, start + MIB); i++)
            part += abs((signed char)out[i]);
        cost += part;
    }
    return cost;
}

static void copy_high_byte_first(unsigned char *out, const char *row, int64_t bytes, Type type)
{
    if (type == TYPE_UINT16 && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__)
        swab(row, out, bytes);
    else
        memcpy(out, row, bytes);
}

/* `lines` is zeroed room for four rows, each with 8 bytes before it. */
static bool deflate_rows(z_stream *stream, const View *rows, int level, unsigned char *lines, PngSum *sum)
{
    static const int FILTERS[] = {ROW_SUB, ROW_UP, ROW_PAETH};
    int64_t bytes = view_row_bytes(rows), pixel = rows->channels * type_size(rows->type), pitch = bytes + 8;
    unsigned char *best = lines + 2 * pitch, *trial = lines + 3 * pitch;
    if (rows->rect.row > 0)
        copy_high_byte_first(lines + pitch + 8, view_row(rows, 0, -1), bytes, rows->type);
    for (int64_t y = 0; y < rows->rect.rows; y++) {
        unsigned char *row = lines + y % 2 * pitch + 8, *above = lines + (y + 1) % 2 * pitch + 8;
        copy_high_byte_first(row, view_row(rows, 0, y), bytes, rows->type);
        int64_t lowest = filter_row(best, level == 0 ? ROW_NONE : FILTERS[0], row, above, bytes, pixel);
        for (int i = 1; i < COUNT_OF(FILTERS) && level != 0; i++) {
            int64_t cost = filter_row(trial, FILTERS[i], row, above, bytes, pixel);
            if (cost < lowest) {
                unsigned char *worse = best;
                best = trial;
                trial = worse;
                lowest = cost;
            }
        }
        *sum = (PngSum){(int64_t)adler32_z(sum->adler, best, bytes + 1), sum->length + bytes + 1};
        stream->next_in = best;
        stream->avail_in = (uInt)bytes + 1;
        /* A sync flush ends on a byte boundary without ending the stream, so the next group can follow. */
        if (deflate(stream, y + 1 < rows->rect.rows ? Z_NO_FLUSH : Z_SYNC_FLUSH) != Z_OK || stream->avail_out == 0)
            return false;
    }
    return true;
}

int64_t png_make_group(unsigned char *out, const View *rows, int level, PngSum *sum)
{
    bool fast = level == PNG_FAST_LEVEL;
    z_stream stream = {0};
    if (deflateInit2(&stream, fast ? 1 : level, Z_DEFLATED, -MAX_WBITS, 8, fast ? Z_RLE : Z_FILTERED) != Z_OK)
        return -1;
    stream.next_out = out + 8;
    stream.avail_out = (uInt)(png_group_capacity(rows->rect.rows, view_row_bytes(rows)) - PNG_FRAME_BYTES);
    *sum = PNG_NO_ROWS;
    unsigned char *lines = calloc(4, view_row_bytes(rows) + 8);
    int64_t length = lines && deflate_rows(&stream, rows, level, lines, sum)
                         ? png_seal_chunk(out, "IDAT", (int64_t)stream.total_out)
                         : -1;
    free(lines);
    deflateEnd(&stream);
    return length;
}
