// The sums of a modular product from their residues, by the Chinese remainder theorem.
#include "matmul/modular.cuh"

namespace
{

using Wrapping = unsigned __int128;

constexpr int THREADS = 256, SHARE_PIECES = 2, WEIGHT_PIECES = 8;

// A sum is that of its residues times their weights, less a multiple of the moduli's product. The weights' shares of
// that product tell which. Both are in pieces of 16 bits, those of two moduli side by side, as __dp2a takes them.
struct Remainders {
    unsigned pieces[MOST_MODULI / 2][SHARE_PIECES + WEIGHT_PIECES];
    Wrapping product;

    explicit Remainders(int moduli) : pieces{}, product(1)
    {
        for (int i = 0; i < moduli; i++)
            product *= modulus_at(i);
        for (int i = 0; i < moduli; i++) {
            unsigned modulus = modulus_at(i), others = unsigned(product / modulus % modulus), inverse = 1;
            while (others * inverse % modulus != 1)
                inverse++;
            Wrapping share = (uint64_t(inverse) << 16 * SHARE_PIECES) / modulus, weight = product / modulus * inverse;
            for (int piece = 0; piece < SHARE_PIECES + WEIGHT_PIECES; piece++) {
                Wrapping rest = piece < SHARE_PIECES ? share >> 16 * piece : weight >> 16 * (piece - SHARE_PIECES);
                pieces[i / 2][piece] |= unsigned(uint16_t(rest)) << i % 2 * 16;
            }
        }
    }
};

// A thread takes one word of each plane, which is two neighbours in each of two rows. COUNT is even, and the weights
// of moduli that are not in use are zero.
template <int COUNT>
__global__ void __launch_bounds__(THREADS)
    rebuild(const __grid_constant__ Product p, Residues residues, const __grid_constant__ Remainders remainders,
            unsigned across, unsigned down)
{
    constexpr int WORDS = Residues::PATCH_BYTES / 4, USED_PIECES = COUNT / 2;
    unsigned batch = blockIdx.x / across / down, word = threadIdx.x % WORDS;
    int64_t top = int64_t(blockIdx.x / across % down) * Residues::PATCH_ROWS;
    int64_t left = (int64_t(blockIdx.x % across) * (THREADS / WORDS) + threadIdx.x / WORDS) * Residues::PATCH_COLUMNS;
    const char *from = residues.patch(int64_t(batch) * p.moduli, top, left) + 4 * word;
    unsigned words[COUNT];
#pragma unroll
    for (int i = 0; i < COUNT; i++)
        words[i] = i < p.moduli ? *reinterpret_cast<const unsigned *>(from + i * residues.plane_bytes) : 0;

    unsigned pieces[4][SHARE_PIECES + USED_PIECES] = {};
#pragma unroll
    for (int i = 0; i < COUNT; i += 2)
#pragma unroll
        for (int byte = 0; byte < 4; byte += 2) {
            unsigned pairs = __byte_perm(words[i], words[i + 1], 0x5140 + 0x1111 * byte);
#pragma unroll
            for (int piece = 0; piece < SHARE_PIECES + USED_PIECES; piece++) {
                pieces[byte][piece] = __dp2a_lo(remainders.pieces[i / 2][piece], pairs, pieces[byte][piece]);
                pieces[byte + 1][piece] = __dp2a_hi(remainders.pieces[i / 2][piece], pairs, pieces[byte + 1][piece]);
            }
        }
    ExactSum sums[4];
#pragma unroll
    for (int byte = 0; byte < 4; byte++) {
        Wrapping even = 0, odd = 0;
#pragma unroll
        for (int piece = 0; piece < USED_PIECES; piece++)
            (piece % 2 ? odd : even) |= Wrapping(pieces[byte][SHARE_PIECES + piece]) << piece / 2 * 32;
        unsigned multiple = (pieces[byte][1] + (pieces[byte][0] >> 16) + (1 << 15)) >> 16;
        sums[byte] = ExactSum(even + (odd << 16) - multiple * remainders.product);
    }

    top += word / 16;
    left += word / 4 % 4 * 2 + word % 4 * 8;
    if (p.resume || !p.finish) {
#pragma unroll
        for (int i = 0; i < 4; i++)
            if (top + i / 2 * 8 < p.m && left + i % 2 < p.n)
                modular_store(&p, batch, top + i / 2 * 8, left + i % 2, sums[i]);
        return;
    }
    double values[4];
#pragma unroll
    for (int i = 0; i < 4; i++)
        values[i] = modular_value(sums[i], matrix_line(&p.a, batch, least(top + i / 2 * 8, p.m - 1)),
                                  matrix_line(&p.b, batch, least(left + i % 2, p.n - 1)));
    SumRuns<double, 2> stored(p, batch, top, left);
    stored.store(0, 0, {{values[0], values[1]}});
    stored.store(8, 0, {{values[2], values[3]}});
}

} // namespace

void modular_rebuild(Device *device, const Product &p, const Residues &residues)
{
    int64_t across = divide_up(p.n, 4 * THREADS / Residues::PATCH_ROWS), down = divide_up(p.m, Residues::PATCH_ROWS);
    auto kernel = p.moduli <= 8 ? rebuild<8> : p.moduli <= 14 ? rebuild<14> : rebuild<MOST_MODULI>;
    launch(device, kernel, p.batches * across * down, THREADS, 0, p, residues, Remainders(p.moduli), unsigned(across),
           unsigned(down));
}
