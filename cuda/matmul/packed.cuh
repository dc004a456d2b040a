// The packed form of the factors of split and modular products.
//
// A slab holds 128 bytes of each of a block of lines (rows of A or columns of B), in 16-byte chunks that are already
// shuffled as the tensor cores read them. A block's slabs follow one another in the order of k, padded with zeros. A
// plane is the blocks of one matrix.
#pragma once
#include "matmul/product.cuh"

constexpr int LINE_BYTES = 128;

struct PackedFactor {
    char *data;
    int64_t block_bytes, plane_bytes;
    unsigned block_lines, slab_bytes;
    unsigned planes; // a batch of products goes round them
    int slabs;       // a block

    // The lines are padded to a multiple of `line_unit`, which is one of `block_lines`.
    PackedFactor(char *data, int block_lines, int slabs, int64_t lines, int line_unit, int64_t planes)
        : data(data), block_bytes(int64_t(block_lines) * slabs * LINE_BYTES),
          plane_bytes(round_up(lines, line_unit) * slabs * LINE_BYTES), block_lines(block_lines),
          slab_bytes(block_lines * LINE_BYTES), planes(unsigned(planes)), slabs(slabs)
    {
    }

    int64_t bytes() const
    {
        return planes * plane_bytes;
    }

    int64_t padded_lines() const
    {
        return plane_bytes / slabs / LINE_BYTES;
    }

    // In the first slab.
    __device__ char *line(unsigned plane, unsigned index) const
    {
        return data + plane % planes * plane_bytes + index / block_lines * block_bytes +
               index % block_lines * LINE_BYTES;
    }
};

// Where a line's chunk lies among its eight.
__device__ inline int shuffled_chunk(int line, int chunk)
{
    return chunk ^ line % 8;
}

// A factor as lines of k values.
struct Lines {
    Matrix matrix;
    bool k_across; // a line runs along a stored row
    int64_t count, k;
    int64_t matrices; // that differ
};

inline Lines lines_of(const Product &p, bool left)
{
    const Matrix &matrix = left ? p.a : p.b;
    return {matrix, matrix.transposed != left, left ? p.m : p.n, p.k, matrix.batch_stride ? p.batches : 1};
}
