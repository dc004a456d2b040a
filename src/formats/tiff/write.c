/* TIFF output, in strips that are plain or deflated. */
#include "formats/tiff/directories.h"
#include "formats/tiff/tags.h"

enum { STRIP_BYTES = 256 * KIB };

static int64_t thread_bytes(const StoredArray *array)
{
    (void)array;
    return CODEC_THREAD_BYTES;
}

/* Without a predictor: ImageJ ignores that of a deflated strip, and shows the differences as the picture. */
static int64_t encode(const StoredArray *array, const View *rows, unsigned char *out, GroupSum *sum)
{
    (void)sum;
    return chunk_deflate((char *)out, rows->data, view_dense_bytes(rows), array->level);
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
