/*
 * The chunks of the filters LZ4, bitshuffle and zstd. Debian has no plug-in for the last, and those for the others
 * trust the lengths in a chunk, so that damage can crash them.
 */
#ifndef FORMATS_HDF5_DECODERS_H
#define FORMATS_HDF5_DECODERS_H

#include "core/shared.h"

#include <stddef.h>

typedef struct Encoded {
    const char *data;
    int64_t bytes;
    const unsigned *settings; /* of the filter, from the dataset */
    size_t setting_count;
} Encoded;

typedef struct ChunkFilter {
    /* The length that the chunk claims to hold, which may be anything if it is damaged. */
    uint64_t (*measure)(Encoded chunk);
    /* Whether all of the chunk gave exactly that length. */
    bool (*decode)(char *out, int64_t bytes, Encoded chunk);
} ChunkFilter;

extern const ChunkFilter LZ4_DECODER, BITSHUFFLE_DECODER, ZSTD_DECODER;

#endif
