// A split product's factors. Each value is scaled, and becomes a high and a low float16. A slab holds 32 values of k:
// in each line, the high halves and then the low ones. A block is the lines of one tile, or PACKED_LINES in a factor
// that is packed beforehand.
#pragma once
#include "matmul/packed.cuh"

constexpr int SLAB_DEPTH = 32;

// The lines of a block are a multiple of 64.
inline PackedFactor split_layout(char *data, int block_lines, const Lines &lines)
{
    return {data,        block_lines, int(round_up(lines.k, PACKED_DEPTH) / SLAB_DEPTH),
            lines.count, block_lines, lines.matrices};
}

// That of PACKED_LINES, whose blocks are `stride` bytes apart.
inline PackedFactor split_layout_beforehand(char *data, int64_t stride, Lines lines)
{
    lines.matrices = 1;
    PackedFactor packed = split_layout(data, PACKED_LINES, lines);
    packed.block_bytes = stride;
    return packed;
}

struct SplitFactors {
    PackedFactor a, b;
};

// Packs the factors at `scratch` for tiles of this size, unless they are packed already.
SplitFactors split_pack(Device *device, const Product &product, int height, int width, char *scratch);

void split_on_warpgroups(Device *device, const Product &product);
void split_on_warps(Device *device, const Product &product);

__device__ inline float split_scale(const LineProfile *line, int sign)
{
    return __int_as_float((exponent_bias(TYPE_FLOAT32) + sign * line->shift) << 23);
}

// Moves `part` into `total`. What the addition rounds away stays in `part`, and the next group of k starts from it.
__device__ inline void add_part(float &total, float &part)
{
    float sum = total + part;
    part -= sum - total;
    total = sum;
}
