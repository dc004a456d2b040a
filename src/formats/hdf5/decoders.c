#include "formats/hdf5/decoders.h"

#include "formats/chunk_codec.h"

#include <endian.h>
#include <lz4.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

enum { SETTING_ELEMENT_BYTES = 2, SETTING_BLOCK_ELEMENTS, SETTING_CODEC }; /* of bitshuffle */
enum { CODEC_NONE = 0, CODEC_LZ4 = 2, CODEC_ZSTD = 3 };

/* Returns the next bytes, or NULL if there are too few, and from then on. */
static const char *take(Encoded *chunk, int64_t bytes)
{
    const char *start = chunk->data;
    chunk->bytes -= bytes;
    if (chunk->bytes < 0)
        return NULL;
    chunk->data += bytes;
    return start;
}

/* The high byte comes first. It is 0 past the end. */
static uint64_t take_number(Encoded *chunk, int bytes)
{
    const unsigned char *at = (const unsigned char *)take(chunk, bytes);
    uint64_t number = 0;
    for (int i = 0; at && i < bytes; i++)
        number = number << 8 | at[i];
    return number;
}

static bool expand(char *out, int64_t bytes, const char *stored, int64_t stored_bytes, int64_t codec)
{
    if (!stored)
        return false;
    if (codec == CODEC_LZ4)
        return greatest(bytes, stored_bytes) <= INT32_MAX &&
               LZ4_decompress_safe(stored, out, (int)stored_bytes, (int)bytes) == bytes;
    if (codec == CODEC_ZSTD)
        return ZSTD_decompress(out, bytes, stored, stored_bytes) == (size_t)bytes;
    if (codec != CODEC_NONE)
        return false;
    memcpy(out, stored, bytes);
    return true;
}

static uint64_t measure_zstd(Encoded chunk)
{
    return ZSTD_getFrameContentSize(chunk.data, chunk.bytes);
}

static bool decode_zstd(char *out, int64_t bytes, Encoded chunk)
{
    return expand(out, bytes, chunk.data, chunk.bytes, CODEC_ZSTD);
}

static uint64_t measure_lz4(Encoded chunk)
{
    return take_number(&chunk, 8);
}

/* The whole length and that of a block, then each block after its stored length. */
static bool decode_lz4(char *out, int64_t bytes, Encoded chunk)
{
    take(&chunk, 8);
    int64_t block = (int64_t)take_number(&chunk, 4);
    bool good = block > 0;
    for (int64_t at = 0; good && at < bytes; at += block) {
        int64_t length = least(block, bytes - at), stored = (int64_t)take_number(&chunk, 4);
        good = expand(out + at, length, take(&chunk, stored), stored, stored == length ? CODEC_NONE : CODEC_LZ4);
    }
    return good && chunk.bytes == 0;
}

static int64_t setting(Encoded chunk, size_t index)
{
    return index < chunk.setting_count ? chunk.settings[index] : 0;
}

static uint64_t measure_bitshuffle(Encoded chunk)
{
    return setting(chunk, SETTING_CODEC) == CODEC_NONE ? (uint64_t)chunk.bytes : take_number(&chunk, 8);
}

/* Eight rows of bits, `width` bytes each, become the bytes that are their columns. */
static void join_bits(char *restrict out, const unsigned char *restrict rows, int64_t width)
{
    for (int64_t i = 0; i < width; i++) {
        uint64_t square = 0;
        for (int row = 0; row < 8; row++)
            square |= (uint64_t)rows[row * width + i] << 8 * row;
        uint64_t swapped = (square ^ square >> 7) & 0x00AA00AA00AA00AA;
        square ^= swapped ^ swapped << 7;
        swapped = (square ^ square >> 14) & 0x0000CCCC0000CCCC;
        square ^= swapped ^ swapped << 14;
        swapped = (square ^ square >> 28) & 0x00000000F0F0F0F0;
        square = htole64(square ^ swapped ^ swapped << 28);
        memcpy(out + 8 * i, &square, sizeof square);
    }
}

/* The elements in a block. A compressed chunk starts as LZ4's does, and a plain one has no header. */
static int64_t take_block_elements(Encoded *chunk, int64_t size)
{
    int64_t elements = setting(*chunk, SETTING_BLOCK_ELEMENTS);
    if (setting(*chunk, SETTING_CODEC) != CODEC_NONE) {
        take(chunk, 8);
        elements = (int64_t)take_number(chunk, 4) / size;
    }
    return elements ? elements : greatest(8192 / size / 8 * 8, 128);
}

/* A block has a row for each bit of an element. The last elements, fewer than eight, are stored as they are. */
static bool decode_bitshuffle(char *out, int64_t bytes, Encoded chunk)
{
    int64_t size = setting(chunk, SETTING_ELEMENT_BYTES), codec = setting(chunk, SETTING_CODEC);
    if (size == 0 || bytes % size != 0)
        return false;
    int64_t block = take_block_elements(&chunk, size), shuffled = bytes / size / 8 * 8, rest = bytes - shuffled * size;
    char *planes = block % 8 == 0 ? malloc(least(block, bytes / size) * size) : NULL;
    bool good = planes != NULL;
    for (int64_t first = 0; good && first < shuffled; first += block) {
        int64_t count = least(block, shuffled - first);
        int64_t stored = codec == CODEC_NONE ? count * size : (int64_t)take_number(&chunk, 4);
        char *own = out + first * size;
        good = expand(own, count * size, take(&chunk, stored), stored, codec);
        for (int64_t byte = 0; good && byte < size; byte++)
            join_bits(planes + byte * count, (unsigned char *)own + byte * count, count / 8);
        if (good)
            chunk_unshuffle(own, planes, count, size);
    }
    free(planes);
    return good && chunk.bytes == rest && expand(out + bytes - rest, rest, chunk.data, rest, CODEC_NONE);
}

const ChunkFilter LZ4_DECODER = {measure_lz4, decode_lz4}, BITSHUFFLE_DECODER = {measure_bitshuffle, decode_bitshuffle},
                  ZSTD_DECODER = {measure_zstd, decode_zstd};
