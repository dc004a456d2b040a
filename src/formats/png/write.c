#include "formats/png/write.h"

#include "config.h"
#include "formats/png/chunks.h"
#include "formats/png/row_filter.h"
#include "formats/png/runs.h"

#include <stdlib.h>
#include <zlib.h>

#define ZLIB_BYTES (264 * KIB) /* of one stream */

enum { ROWS_A_SAMPLE = 23 }; /* a prime, so as not to fall in step with a pattern */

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
    png_put_number(end + 2, sum.check);
    put_chunk(out, put_chunk(out, 0, "IDAT", end, sizeof end, ""), "IEND", "", 0, "");
}

PngSum png_sum_join(PngSum first, PngSum second)
{
    return (PngSum){(int64_t)adler32_combine(first.check, second.check, second.length), first.length + second.length};
}

int64_t png_group_capacity(int64_t rows, int64_t row_bytes)
{
    int64_t filtered = rows * (row_bytes + 1);
    return filtered + filtered / 7 + 64; /* deflate's worst case is an eighth and a sixty-fourth more */
}

int64_t png_group_work_bytes(int64_t rows, int64_t row_bytes)
{
    return greatest((rows + 1) * (row_bytes + 1), ZLIB_BYTES + 3 * (row_bytes + 1));
}

/* Returns the length of the filtered rows. `spare` is room for a row. */
static int64_t filter_rows(unsigned char *out, int filter, const View *rows, int64_t step, unsigned char *spare)
{
    int64_t length = 0;
    for (int64_t y = least(step, rows->rect.rows) / 2; y < rows->rect.rows; y += step) {
        png_filter_row(out + length, filter, rows, y, spare);
        length += view_row_bytes(rows) + 1;
    }
    return length;
}

/* One filter serves the group: the one under which a sample of its rows takes the fewest bits. */
static int64_t deflate_quickly(unsigned char *out, const View *rows, PngSum *sum)
{
    static const int FILTERS[] = {ROW_PAETH, ROW_UP, ROW_SUB, ROW_AVERAGE, ROW_NONE};
    int64_t line = view_row_bytes(rows) + 1, fewest = INT64_MAX;
    unsigned char *spare = malloc((rows->rect.rows + 1) * line);
    if (!spare)
        return -1;
    unsigned char *filtered = spare + line;
    int best = FILTERS[0];
    for (int i = 0; i < COUNT_OF(FILTERS); i++) {
        int64_t bits =
            png_count_run_bits(filtered, filter_rows(filtered, FILTERS[i], rows, ROWS_A_SAMPLE, spare), false);
        if (bits < fewest) {
            fewest = bits;
            best = FILTERS[i];
        }
    }
    int64_t bytes = filter_rows(filtered, best, rows, ROWS_A_SAMPLE, spare);
    bool short_runs = png_count_run_bits(filtered, bytes, true) < fewest - fewest / 256;
    bytes = filter_rows(filtered, best, rows, 1, spare);
    *sum = (PngSum){chunk_adler(filtered, bytes), bytes};
    int64_t length = png_deflate_runs(out, filtered, bytes, short_runs);
    free(spare);
    return length;
}

/* The usual guess at the cost of a row. */
static int64_t size_of_residues(const unsigned char *residues, int64_t bytes)
{
    int64_t size = 0;
    for (int64_t start = 0; start < bytes; start += MIB) {
        int part = 0;
        for (int64_t i = start; i < least(bytes, start + MIB); i++)
            part += abs((signed char)residues[i]);
        size += part;
    }
    return size;
}

/* `lines` is room for three filtered rows. Returns the one that holds the best. */
static unsigned char *filter_best(unsigned char *lines, const View *rows, int64_t y, int level)
{
    static const int FILTERS[] = {ROW_SUB, ROW_UP, ROW_PAETH};
    int64_t bytes = view_row_bytes(rows);
    unsigned char *best = lines, *trial = best + bytes + 1, *spare = trial + bytes + 1;
    png_filter_row(best, level == 0 ? ROW_NONE : FILTERS[0], rows, y, spare);
    int64_t lowest = size_of_residues(best + 1, bytes);
    for (int i = 1; i < COUNT_OF(FILTERS) && level != 0; i++) {
        png_filter_row(trial, FILTERS[i], rows, y, spare);
        int64_t size = size_of_residues(trial + 1, bytes);
        if (size < lowest) {
            unsigned char *worse = best;
            best = trial;
            trial = worse;
            lowest = size;
        }
    }
    return best;
}

static int64_t deflate_at_level(unsigned char *out, const View *rows, int level, PngSum *sum)
{
    int64_t line = view_row_bytes(rows) + 1;
    z_stream stream = {0};
    if (deflateInit2(&stream, level, Z_DEFLATED, -MAX_WBITS, 8, Z_FILTERED) != Z_OK)
        return -1;
    stream.next_out = out;
    stream.avail_out = (uInt)(png_group_capacity(rows->rect.rows, line - 1) - PNG_FRAME_BYTES);
    *sum = PNG_NO_ROWS;
    unsigned char *lines = malloc(3 * line);
    bool good = lines != NULL;
    for (int64_t y = 0; good && y < rows->rect.rows; y++) {
        stream.next_in = filter_best(lines, rows, y, level);
        stream.avail_in = (uInt)line;
        *sum = (PngSum){(int64_t)adler32_z(sum->check, stream.next_in, line), sum->length + line};
        /* A sync flush ends on a byte boundary without ending the stream, so the next group can follow. */
        good = deflate(&stream, y + 1 < rows->rect.rows ? Z_NO_FLUSH : Z_SYNC_FLUSH) == Z_OK && stream.avail_out > 0;
    }
    int64_t length = good ? (int64_t)stream.total_out : -1;
    free(lines);
    deflateEnd(&stream);
    return length;
}

int64_t png_make_group(unsigned char *out, const View *rows, int level, PngSum *sum)
{
    int64_t length =
        level == PNG_FAST_LEVEL ? deflate_quickly(out + 8, rows, sum) : deflate_at_level(out + 8, rows, level, sum);
    return length < 0 ? -1 : png_seal_chunk(out, "IDAT", length);
}
