/* A chunk of the filter LZ4 or bitshuffle. The first bytes choose which, and its settings. */
#include "fuzz.h"

#include "formats/hdf5/decoders.h"

enum { SETTINGS = 5, LARGEST_CHUNK = 1 << 16 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < SETTINGS)
        return 0;
    const ChunkFilter *filter = data[0] % 2 ? &LZ4_DECODER : &BITSHUFFLE_DECODER;
    const unsigned settings[SETTINGS] = {0, 0, data[2], data[3], data[4]};
    Encoded chunk = {(const char *)data + SETTINGS, (int64_t)size - SETTINGS, settings, data[1] % (SETTINGS + 1)};
    uint64_t bytes = filter->measure(chunk);
    if (bytes == 0 || bytes > LARGEST_CHUNK)
        return 0;
    /* A chunk that decodes has filled every byte. */
    char *first = calloc(bytes, 1), *second = malloc(bytes);
    REQUIRE(first && second);
    if (filter->decode(first, (int64_t)bytes, chunk))
        REQUIRE(filter->decode(memset(second, 0xFF, bytes), (int64_t)bytes, chunk) &&
                memcmp(first, second, bytes) == 0);
    free(second);
    free(first);
    return 0;
}
