/* TIFF output, in strips that are plain or deflated. */
#include "formats/tiff/directories.h"
#include "formats/tiff/tags.h"

#include <stdlib.h>

enum { STRIP_BYTES = 256 * KIB };

static int64_t thread_bytes(const StoredArray *array)
{
    return CODEC_THREAD_BYTES + tiff_strip_bytes(array);
}

#define TAKE_DIFFERENCES(Word)                                                                                         \
    for (int64_t i = 0; i < samples; i++)                                                                              \
    ((Word *)out)[i] = (Word)(((const Word *)row)[i] - (i < channels ? 0 : ((const Word *)row)[i - channels]))

static void take_differences(char *restrict out, const char *restrict row, int64_t samples, int channels, Type type)
{
    if (type == TYPE_UINT8)
        TAKE_DIFFERENCES(uint8_t);
    else
        TAKE_DIFFERENCES(uint16_t);
}

static int64_t encode(const StoredArray *array, const View *rows, unsigned char *out, GroupSum *sum)
{
    (void)sum;
    int64_t bytes = view_dense_bytes(rows);
    if (!tiff_takes_differences(array))
        return chunk_deflate((char *)out, rows->data, bytes, array->level);
    char *differences = malloc(bytes);
    for (int64_t row = 0; differences && row < rows->rect.rows; row++)
        take_differences(differences + row * view_row_bytes(rows), view_row(rows, 0, row), view_samples(rows),
                         rows->channels, rows->type);
    int64_t length = differences ? chunk_deflate((char *)out, differences, bytes, array->level) : -1;
    free(differences);
    return length;
}

static const char *fit(StoredArray *array, Arena *arena)
{
    static const Encoder ENCODER = {
        .capacity = tiff_strip_capacity, .thread_bytes = thread_bytes, .encode = encode, .note_place = tiff_note_place};
    const ArrayInfo *info = &array->info;
    if (array->dropped_axes > 0)
        return "whose snapshots are not pictures; write NPY or HDF5";
    if (array_bytes(info) == 0 || info->frames > MOST_PAGES || info->rows > INT32_MAX ||
        info->columns * array_pixel_bytes(info) > INT32_MAX)
        return arena_format(arena, "which is %s; write NPY or HDF5", array_shape_label(info).text);
    array->encoder = array->level > 0 ? &ENCODER : NULL;
    array->chunk =
        (Grid){1, clamp(STRIP_BYTES / (info->columns * array_pixel_bytes(info)), 1, info->rows), info->columns};
    return NULL;
}

const Writer TIFF_WRITER = {.compresses = true,
                            .fit = fit,
                            .lay_out = tiff_lay_out,
                            .read_stamp = writer_read_stamp,
                            .change_stamp = writer_change_stamp,
                            .keeps_placement = TIFF_PLACEMENT};
