#include "formats/coding.h"

#define SWAP_EACH(Word, swap)                                                                                          \
    for (int64_t at = 0; at < bytes; at += sizeof(Word)) {                                                             \
        Word word;                                                                                                     \
        memcpy(&word, from + at, sizeof word);                                                                         \
        word = swap(word);                                                                                             \
        memcpy(to + at, &word, sizeof word);                                                                           \
    }

static void order_bytes(Coding coding, char *to, const char *from, int64_t bytes, int64_t size)
{
    bool swaps = coding != CODING_NATIVE && (coding != CODING_LITTLE_ENDIAN) != NATIVE_IS_BIG_ENDIAN;
    if (swaps && size == 2) {
        SWAP_EACH(uint16_t, __builtin_bswap16)
    } else if (swaps && size == 4) {
        SWAP_EACH(uint32_t, __builtin_bswap32)
    } else if (swaps && size == 8) {
        SWAP_EACH(uint64_t, __builtin_bswap64)
    } else if (to != from) {
        memcpy(to, from, bytes);
    }
}

static void flip_offset(Coding coding, unsigned char *stored, int64_t bytes)
{
    for (int64_t at = 0; at < bytes && coding == CODING_BIG_ENDIAN_OFFSET; at += 2)
        stored[at] ^= 0x80;
}

void coding_apply(Coding coding, void *to, const void *from, int64_t bytes, int64_t size)
{
    order_bytes(coding, to, from, bytes, size);
    flip_offset(coding, to, bytes);
}

void coding_undo(Coding coding, void *data, int64_t bytes, int64_t size)
{
    flip_offset(coding, data, bytes);
    order_bytes(coding, data, data, bytes, size);
}
