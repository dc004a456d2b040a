// The packed form of a split product's factors.
//
// A line (a row of A or a column of B) is scaled, and each value becomes a high and a low float16. A slab holds 32
// values of k for a tile's lines, 128 bytes a line: the high halves and then the low ones, in 16-byte chunks that are
// already shuffled as the tensor cores read them. A tile's slabs follow one another, padded with zeros.
#pragma once
#include "matmul/product.cuh"

constexpr int SLAB_DEPTH = 32, LINE_BYTES = 128;
// The tensor cores truncate as they add, so they sum only this much of k at a time.
constexpr int GROUP_DEPTH = 2 * SLAB_DEPTH;

struct PackedFactor {
    char *data;
    int tile_lines, slabs; // a tile
};

inline int64_t packed_bytes(int64_t lines, int tile_lines, int64_t k)
{
    return round_up(lines, tile_lines) * round_up(k, GROUP_DEPTH) / SLAB_DEPTH * LINE_BYTES;
}

// `k_across` says that a line runs along a stored row. `tile_lines` is a multiple of 64.
PackedFactor split_pack(Device *device, char *to, int tile_lines, const Matrix &from, bool k_across, int64_t lines,
                        int64_t k, const LineSurvey *surveys);
