/* Damage that CFITSIO does not survive, and that is therefore looked for first. */
#include "formats/coding.h"
#include "formats/fits/cards.h"
#include "formats/fits/file.h"

#include <stdlib.h>
#include <zlib.h>

enum { VALUE_AT = 10 };

static bool has_keyword(const char *card, const char *start)
{
    return strncmp(card, start, strlen(start)) == 0;
}

bool fits_header_is_safe(const Source *source, int64_t offset)
{
    bool is_rice = false, has_no_block = false;
    char block[FITS_BLOCK_BYTES], card[CARD_BYTES + 1] = "";
    for (; file_read_at(source->fd, block, sizeof block, offset) == 0; offset += FITS_BLOCK_BYTES)
        for (int at = 0; at < FITS_BLOCK_BYTES; at += CARD_BYTES) {
            memcpy(card, block + at, CARD_BYTES);
            double value = strtod(card + VALUE_AT, NULL);
            bool is_length = value >= 1 && value <= INT32_MAX;
            is_rice |= has_keyword(card, "ZCMPTYPE") && strstr(card, "RICE");
            has_no_block |= has_keyword(card, "ZVAL1 ") && !is_length;
            if ((has_keyword(card, "ZTILE") && !is_length) || (is_rice && has_no_block) ||
                (has_keyword(card, "ZNAXIS") && value < 1))
                return false;
            if (has_keyword(card, "END "))
                return true;
        }
    return true;
}

static bool stream_ends(unsigned char *data, int64_t bytes)
{
    unsigned char discarded[32 * KIB];
    z_stream stream = {.next_in = data, .avail_in = (uInt)bytes};
    int code = inflateInit2(&stream, MAX_WBITS + 16);
    while (code == Z_OK) {
        stream.next_out = discarded;
        stream.avail_out = sizeof discarded;
        code = inflate(&stream, Z_NO_FLUSH);
    }
    inflateEnd(&stream);
    return code == Z_STREAM_END;
}

/* Its stream starts with two bytes of its own and the tile's two sides, which the library trusts. */
static bool has_pixels(const unsigned char *data, int64_t bytes, int64_t pixels)
{
    uint32_t sides[2] = {0};
    if (bytes >= 2 + (int64_t)sizeof sides)
        coding_apply(CODING_BIG_ENDIAN, sides, data + 2, sizeof sides, sizeof *sides);
    return (double)sides[0] * sides[1] == (double)pixels;
}

typedef struct Tile {
    int64_t row, pixels;
} Tile;

static bool cell_is_safe(fitsfile *file, const Source *source, const char *column_name, const char *kind, Tile tile)
{
    int column = 0, status = 0;
    LONGLONG bytes = 0, offset = 0;
    if (fits_get_colnum(file, CASEINSEN, (char *)column_name, &column, &(int){0}) != 0)
        return true;
    if (fits_read_descriptll(file, column, tile.row, &bytes, &offset, &status) != 0 || bytes < 0 || offset < 0 ||
        bytes > least(source->files.own.file->seen.st_size - offset, UINT32_MAX))
        return false;
    bool gzipped = has_keyword(kind, "GZIP");
    if (bytes == 0 || !(gzipped || has_keyword(kind, "HCOMPRESS")))
        return true;
    unsigned char *data = malloc(bytes);
    bool safe = data && fits_read_col(file, TBYTE, column, tile.row, 1, bytes, NULL, data, NULL, &status) == 0 &&
                (gzipped ? stream_ends(data, bytes) : has_pixels(data, bytes, tile.pixels));
    free(data);
    return safe;
}

bool fits_tiles_are_safe(fitsfile *file, const Source *source, const Axes *axes, const int64_t *lengths, const Box *box)
{
    char kind[FLEN_VALUE] = "";
    if (fits_read_key(file, TSTRING, "ZCMPTYPE", kind, NULL, &(int){0}) != 0)
        return true;
    Box tiles = *box;
    for (int i = 0; i < axes->count; i++) {
        tiles.first[i] = box->first[i] / lengths[i];
        tiles.count[i] = divide_up(box->first[i] + box->count[i], lengths[i]) - tiles.first[i];
    }
    for (int64_t index = 0; index < box_elements(&tiles); index++) {
        Tile tile = {1, 1};
        for (int64_t i = axes->count - 1, step = 1, rest = index; i >= 0; rest /= tiles.count[i--]) {
            int64_t place = tiles.first[i] + rest % tiles.count[i];
            tile.row += place * step;
            tile.pixels *= least(lengths[i], axes->list[i].length - place * lengths[i]);
            step *= divide_up(axes->list[i].length, lengths[i]);
        }
        if (!cell_is_safe(file, source, "COMPRESSED_DATA", kind, tile) ||
            !cell_is_safe(file, source, "GZIP_COMPRESSED_DATA", "GZIP", tile))
            return false;
    }
    return true;
}
