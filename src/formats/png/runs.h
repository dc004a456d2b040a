/*
 * Deflate for filtered rows, by Huffman codes and runs of one byte. Other matches seldom pay there. zlib's Z_RLE does
 * the same several times slower, and ISA-L's streams are larger and depend on the CPU.
 */
#ifndef FORMATS_PNG_RUNS_H
#define FORMATS_PNG_RUNS_H

#include "core/shared.h"

/*
 * Writes blocks that are not final and end on a byte boundary, so that more can follow. Returns their length.
 * `out` needs room for bytes + bytes / 1024 + 32. Runs of under 8 bytes are slow to find, and do not always pay.
 */
int64_t png_deflate_runs(unsigned char *out, const unsigned char *data, int64_t bytes, bool short_runs);
/* What that would take, without the blocks' headers. */
int64_t png_count_run_bits(const unsigned char *data, int64_t bytes, bool short_runs);

#endif
