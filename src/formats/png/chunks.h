/* A PNG's chunks and row filters, for the code that handles them without libpng. */
#ifndef FORMATS_PNG_CHUNKS_H
#define FORMATS_PNG_CHUNKS_H

#include "formats/chunk_codec.h"
#include "formats/file.h"

enum { PNG_FRAME_BYTES = 12 }; /* around a chunk's data: its length, name and checksum */
enum { ROW_NONE, ROW_SUB, ROW_UP, ROW_AVERAGE, ROW_PAETH };

typedef struct PngChunk {
    int64_t offset, length; /* of its data, which its checksum follows */
    char name[5];
} PngChunk;

/* The second half of the signature stands where a chunk's checksum would. */
#define PNG_BEFORE_CHUNKS ((PngChunk){.offset = 4})

static inline uint32_t png_number_at(const unsigned char *bytes)
{
    return (uint32_t)bytes[0] << 24 | (uint32_t)bytes[1] << 16 | (uint32_t)bytes[2] << 8 | bytes[3];
}

static inline void png_put_number(unsigned char *out, int64_t value)
{
    for (int i = 0; i < 4; i++)
        out[i] = (unsigned char)(value >> (24 - 8 * i));
}

/* Frames `length` bytes that already lie at out + 8. Returns the length of the whole. */
static inline int64_t png_seal_chunk(unsigned char *out, const char *name, int64_t length)
{
    png_put_number(out, length);
    memcpy(out + 4, name, 4);
    png_put_number(out + 8 + length, chunk_checksum(out + 4, length + 4));
    return length + PNG_FRAME_BYTES;
}

/* Returns false at the end of the file. */
static inline bool png_next_chunk(int fd, PngChunk *chunk)
{
    unsigned char head[8];
    int64_t start = chunk->offset + chunk->length + 4;
    if (file_read_at(fd, head, sizeof head, start) != 0)
        return false;
    *chunk = (PngChunk){start + (int64_t)sizeof head, png_number_at(head)};
    memcpy(chunk->name, head + 4, 4);
    return true;
}

#endif
