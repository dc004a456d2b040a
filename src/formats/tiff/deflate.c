/*
 * Deflated strips and tiles. libtiff stops once a piece is full, short of the checksum, and so it takes many a damaged
 * stream for a whole one.
 */
#include "formats/chunk_codec.h"
#include "formats/coding.h"
#include "formats/tiff/input.h"

#define ADD_UP(Sample)                                                                                                 \
    for (int64_t first = 0; first < apart; first++) {                                                                  \
        __typeof__(Sample) *samples = row, sum = 0;                                                                    \
        for (int64_t i = first; i < count; i += apart)                                                                 \
            samples[i] = sum += samples[i];                                                                            \
    }

/* Each sample was stored less the one `apart` places before it. */
static void add_up(void *row, int64_t count, int64_t size, int64_t apart)
{
    if (size == 1) {
        ADD_UP(uint8_t)
    } else if (size == 2) {
        ADD_UP(uint16_t)
    } else if (size == 4) {
        ADD_UP(uint32_t)
    } else {
        ADD_UP(uint64_t)
    }
}

static void restore_row(char *row, char *spare, const Page *page, bool big_endian)
{
    int64_t apart = tiff_samples_in_piece(page), count = page->piece.columns * apart, size = page->kind.bits / 8;
    if (page->predictor == PREDICTOR_FLOATINGPOINT) {
        add_up(memcpy(spare, row, count * size), count * size, 1, apart);
        chunk_unshuffle(row, spare, count, size);
        coding_undo(CODING_BIG_ENDIAN, row, count * size, size);
        return;
    }
    coding_undo(big_endian ? CODING_BIG_ENDIAN : CODING_LITTLE_ENDIAN, row, count * size, size);
    if (page->predictor == PREDICTOR_HORIZONTAL)
        add_up(row, count, size, apart);
}

static bool predictor_fits(const Page *page)
{
    if (page->predictor == PREDICTOR_FLOATINGPOINT)
        return page->kind.sample_format == SAMPLEFORMAT_IEEEFP;
    return page->predictor == PREDICTOR_NONE || (page->predictor == PREDICTOR_HORIZONTAL && page->kind.bits % 8 == 0);
}

int64_t tiff_inflate_room(const Page *page)
{
    return greatest(page->stored_bytes, tiff_row_bytes(page));
}

bool tiff_inflate(const TiffHandle *handle, const Page *page, uint32_t index, char *out, int64_t rows, char *room,
                  Error *error)
{
    TIFF *tiff = handle->tiff;
    if (!predictor_fits(page))
        return tiff_fail(handle->source, "its predictor is unknown, or is not one for its type", error);
    int64_t stored = least((int64_t)TIFFGetStrileByteCount(tiff, index), page->stored_bytes),
            row_bytes = tiff_row_bytes(page);
    if ((page->tiled ? TIFFReadRawTile : TIFFReadRawStrip)(tiff, index, room, stored) != stored)
        return tiff_fail(handle->source, NULL, error);
    if (page->reverses_bits)
        TIFFReverseBits((uint8_t *)room, stored);
    /* Some writers fill the last strip up to the size of the others. */
    bool is_last = !page->tiled && (index + INT64_C(1)) % divide_up(page->kind.rows, page->piece.rows) == 0;
    int64_t bytes = rows * row_bytes;
    if (!chunk_inflate(out, bytes, room, stored) && !(is_last && chunk_inflate_start(out, bytes, room, stored)))
        return tiff_fail(handle->source, "a strip or tile does not inflate, or fails its checksum", error);
    for (int64_t y = 0; y < rows && page->kind.bits % 8 == 0; y++)
        restore_row(out + y * row_bytes, room, page, TIFFIsBigEndian(tiff));
    return true;
}
