// The stages of a modular product: packing the factors' residues, multiplying them, and rebuilding the sums from
// theirs. See doc/accuracy.md. A packed plane holds one matrix modulo one number, a byte for each value.
#pragma once
#include "matmul/packed.cuh"

// The sums' residues: a plane for each product of two planes, in patches of 16 x 32 in row-major order. A patch holds
// 16 bytes for each lane of a warp, in the order of the tensor cores' registers: byte i of lane l is in
// row l / 4 + i / 2 % 2 * 8 and column l % 4 * 2 + i / 4 * 8 + i % 2.
struct Residues {
    static constexpr int PATCH_ROWS = 16, PATCH_COLUMNS = 32, PATCH_BYTES = PATCH_ROWS * PATCH_COLUMNS;

    char *data;
    int64_t plane_bytes, across; // patches in a row

    __device__ char *patch(int64_t plane, int64_t top, int64_t left) const
    {
        return data + plane * plane_bytes + (top / PATCH_ROWS * across + left / PATCH_COLUMNS) * PATCH_BYTES;
    }
};

// Takes a sum of residues, whose size is under 2^29, to [0, modulus).
struct Reducer {
    unsigned modulus, reciprocal, bias;

    static Reducer of(unsigned modulus)
    {
        return {modulus, unsigned(divide_up(INT64_C(1) << 39, modulus)), (1u << 30) / modulus * modulus};
    }

    // Four sums become the bytes of a word.
    __device__ unsigned word(const int *sums) const
    {
        unsigned bytes = 0;
#pragma unroll
        for (int i = 0; i < 4; i++) {
            unsigned sum = sums[i] + bias;
            bytes = __byte_perm(bytes, sum - (__umulhi(sum, reciprocal) >> 7) * modulus, 0x4321);
        }
        return bytes;
    }
};

constexpr int64_t DEEPEST_MODULAR_PANEL = 1 << 15;

// The products of the planes. Plane i is modulo number i % moduli.
struct PlaneProducts {
    PackedFactor a, b;
    Residues residues;
    int moduli;
    Reducer reducers[MOST_MODULI];

    // Of the tiles of all planes.
    TileOrder order(Product product, int rows, int columns, int band) const
    {
        product.batches *= moduli;
        return TileOrder(product, rows, columns, band);
    }
};

// Hopper's kernel takes tiles of this side, in two halves of A's lines.
constexpr int MODULAR_SIDE = 256;

void modular_pack(Device *device, const PackedFactor &to, const Lines &from, int moduli);
void modular_on_warpgroups(Device *device, const Product &product, const PlaneProducts &planes);
void modular_on_warps(Device *device, const Product &product, const PlaneProducts &planes);
void modular_rebuild(Device *device, const Product &product, const Residues &residues);
