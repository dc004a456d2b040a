// The packed form of a split product's factors.
//
// A line (a row of A or a column of B) is scaled, and each value becomes a high and a low float16. A slab holds 32
// values of k for a block of lines, 128 bytes a line: the high halves and then the low ones, in 16-byte chunks that are
// already shuffled as the tensor cores read them. A block's slabs follow one another, padded with zeros. A block is
// the lines of one tile, or PACKED_LINES in a factor that is packed beforehand.
#pragma once
#include "matmul/product.cuh"

constexpr int SLAB_DEPTH = 32, LINE_BYTES = 128;
// The tensor cores truncate as they add, so they sum only this much of k at a time.
constexpr int GROUP_DEPTH = 2 * SLAB_DEPTH;
static_assert(GROUP_DEPTH == PACKED_DEPTH);

struct PackedFactor {
    char *data;
    int64_t block_bytes;
    unsigned block_lines, slab_bytes;
    int slabs; // a block

    PackedFactor(char *data, int lines, int64_t k, int64_t stride)
        : data(data), block_bytes(stride), block_lines(lines), slab_bytes(lines * LINE_BYTES),
          slabs(int(round_up(k, GROUP_DEPTH) / SLAB_DEPTH))
    {
    }

    // In the first slab.
    __device__ char *line(unsigned index) const
    {
        return data + index / block_lines * block_bytes + index % block_lines * LINE_BYTES;
    }
};

inline int64_t packed_bytes(int64_t lines, int tile_lines, int64_t k)
{
    return round_up(lines, tile_lines) * round_up(k, GROUP_DEPTH) / SLAB_DEPTH * LINE_BYTES;
}

// `k_across` says that a line runs along a stored row. The lines of a block are a multiple of 64.
void split_pack(Device *device, const PackedFactor &to, const Matrix &from, bool k_across, int64_t lines, int64_t k,
                const LineSurvey *surveys);
