/* Shuffle and deflate for the chunks of HDF5, PNG and TIFF, outside their libraries. All of this is thread-safe. */
#ifndef FORMATS_CHUNK_CODEC_H
#define FORMATS_CHUNK_CODEC_H

#include "core/shared.h"

/* The most that a thread's deflating or inflating allocates for itself. */
#define CODEC_THREAD_BYTES (768 * KIB)

/* Shuffling gathers the first bytes of all elements, then the second bytes, and so on. */
void chunk_shuffle(char *to, const char *from, int64_t elements, int64_t size);
void chunk_unshuffle(char *to, const char *from, int64_t elements, int64_t size);

int64_t chunk_deflate_capacity(int64_t bytes);
/* Returns the length, or -1 if memory ran out. */
int64_t chunk_deflate(char *to, const char *from, int64_t bytes, int level);
/* Whether the stream was whole, with the right checksum, and held exactly `bytes`. */
bool chunk_inflate(char *to, int64_t bytes, const char *from, int64_t stored_bytes);
/* The same, but quicker if the stream is mostly literals, and slower if not. */
bool chunk_inflate_literals(char *to, int64_t bytes, const char *from, int64_t stored_bytes);
/* For a stream that may hold more. The rest is checked, and dropped. */
bool chunk_inflate_start(char *to, int64_t bytes, const char *from, int64_t stored_bytes);
/* CRC-32. */
uint32_t chunk_checksum(const void *data, int64_t bytes);
/* Adler-32. */
uint32_t chunk_adler(const void *data, int64_t bytes);

#endif
