/* The directories of a TIFF output, which say what its pages are and where their strips lie. */
#ifndef FORMATS_TIFF_DIRECTORIES_H
#define FORMATS_TIFF_DIRECTORIES_H

#include "formats/chunk_codec.h"
#include "formats/writer.h"

static inline int64_t tiff_strip_bytes(const StoredArray *array)
{
    return array->chunk.rows * array->info.columns * array_pixel_bytes(&array->info);
}

static inline int64_t tiff_strip_capacity(const StoredArray *array)
{
    return chunk_deflate_capacity(tiff_strip_bytes(array));
}

/* As a Writer's and an Encoder's. */
bool tiff_lay_out(StoredArray *const *arrays, int count, const Record *record, Arena *arena);
int tiff_note_place(const StoredArray *array, int fd, Rect group, int64_t offset, int64_t bytes);

#endif
