#include "formats/chunk_codec.h"

#include "config.h"

#include <stdlib.h>
#include <zlib.h>
#ifdef HAVE_ISAL
#include <isa-l/igzip_lib.h>
#endif
#ifdef HAVE_DEFLATE
#include <libdeflate.h>
#endif

static inline __attribute__((always_inline)) void move_bytes(char *restrict to, const char *restrict from,
                                                             int64_t elements, int64_t size, bool shuffles)
{
    for (int64_t i = 0; i < elements; i++)
        for (int64_t byte = 0; byte < size; byte++)
            to[shuffles ? byte * elements + i : i * size + byte] =
                from[shuffles ? i * size + byte : byte * elements + i];
}

/* A constant size lets the compiler use vectors. */
static inline __attribute__((always_inline)) void move_any_size(char *to, const char *from, int64_t elements,
                                                                int64_t size, bool shuffles)
{
    if (size == 2)
        move_bytes(to, from, elements, 2, shuffles);
    else if (size == 4)
        move_bytes(to, from, elements, 4, shuffles);
    else
        move_bytes(to, from, elements, size, shuffles);
}

void chunk_shuffle(char *to, const char *from, int64_t elements, int64_t size)
{
    move_any_size(to, from, elements, size, true);
}

void chunk_unshuffle(char *to, const char *from, int64_t elements, int64_t size)
{
    move_any_size(to, from, elements, size, false);
}

int64_t chunk_deflate_capacity(int64_t bytes)
{
    return bytes + bytes / 256 + 64;
}

#ifdef HAVE_DEFLATE

int64_t chunk_deflate(char *to, const char *from, int64_t bytes, int level)
{
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(level);
    size_t length =
        compressor ? libdeflate_zlib_compress(compressor, from, bytes, to, chunk_deflate_capacity(bytes)) : 0;
    libdeflate_free_compressor(compressor);
    return length ? (int64_t)length : -1;
}

bool chunk_inflate(char *to, int64_t bytes, const char *from, int64_t stored_bytes)
{
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    bool good = decompressor &&
                libdeflate_zlib_decompress(decompressor, from, stored_bytes, to, bytes, NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(decompressor);
    return good;
}

uint32_t chunk_checksum(const void *data, int64_t bytes)
{
    return libdeflate_crc32(0, data, bytes);
}

uint32_t chunk_adler(const void *data, int64_t bytes)
{
    return libdeflate_adler32(1, data, bytes);
}

#else

int64_t chunk_deflate(char *to, const char *from, int64_t bytes, int level)
{
    uLongf length = chunk_deflate_capacity(bytes);
    return compress2((Bytef *)to, &length, (const Bytef *)from, bytes, level) == Z_OK ? (int64_t)length : -1;
}

bool chunk_inflate(char *to, int64_t bytes, const char *from, int64_t stored_bytes)
{
    uLongf length = bytes;
    return uncompress((Bytef *)to, &length, (const Bytef *)from, stored_bytes) == Z_OK && (int64_t)length == bytes;
}

uint32_t chunk_checksum(const void *data, int64_t bytes)
{
    return (uint32_t)crc32_z(0, data, bytes);
}

uint32_t chunk_adler(const void *data, int64_t bytes)
{
    return (uint32_t)adler32_z(1, data, bytes);
}

#endif

bool chunk_inflate_start(char *to, int64_t bytes, const char *from, int64_t stored_bytes)
{
    z_stream stream = {
        .next_in = (Bytef *)from, .avail_in = (uInt)stored_bytes, .next_out = (Bytef *)to, .avail_out = (uInt)bytes};
    if (greatest(bytes, stored_bytes) > UINT32_MAX || inflateInit(&stream) != Z_OK)
        return false;
    Bytef rest[4 * KIB];
    int status = inflate(&stream, Z_NO_FLUSH);
    while (status == Z_OK && stream.avail_out == 0) {
        stream.next_out = rest;
        stream.avail_out = sizeof rest;
        status = inflate(&stream, Z_NO_FLUSH);
    }
    inflateEnd(&stream);
    return status == Z_STREAM_END && (int64_t)stream.total_out >= bytes;
}

bool chunk_inflate_literals(char *to, int64_t bytes, const char *from, int64_t stored_bytes)
{
#ifdef HAVE_ISAL
    /* ISA-L decodes up to three short codes at once. It counts in 32 bits. */
    struct inflate_state *state = greatest(bytes, stored_bytes) <= INT32_MAX ? malloc(sizeof *state) : NULL;
    if (state) {
        isal_inflate_init(state);
        state->crc_flag = ISAL_ZLIB;
        state->next_in = (uint8_t *)from;
        state->avail_in = (uint32_t)stored_bytes;
        state->next_out = (uint8_t *)to;
        state->avail_out = (uint32_t)bytes;
        bool good = isal_inflate_stateless(state) == ISAL_DECOMP_OK && state->block_state == ISAL_BLOCK_FINISH &&
                    state->avail_out == 0;
        free(state);
        return good;
    }
#endif
    return chunk_inflate(to, bytes, from, stored_bytes);
}
