// Packing a factor of a modular product: each value is scaled, rounded to a whole number, and reduced by each modulus.
#include "matmul/modular.cuh"

#include <cmath>

namespace
{

constexpr int THREADS = 256, LINES = 32, EACH = 16, DEPTH = LINE_BYTES;

// A number's residue is that of its bytes weighted by the powers of 256. Those are summed inside the significand of a
// float, whose quotient then costs one multiply-add.
struct Divider {
    unsigned modulus, low_powers, high_powers, start;
    float reciprocal;

    static constexpr unsigned FLOAT_2_TO_23 = 0x4B000000;

    static Divider of(unsigned modulus)
    {
        Divider divider = {modulus};
        for (int i = 0; i < 8; i++)
            (i < 4 ? divider.low_powers : divider.high_powers) |= unsigned((UINT64_C(1) << 8 * i) % modulus)
                                                                  << 8 * (i % 4);
        divider.start = FLOAT_2_TO_23 + modulus - unsigned(((UINT64_C(1) << 63) + (1 << 23)) % modulus);
        // Rounded up, so that a quotient that is one off leaves -128 and never 128.
        float nearest = 1.0F / float(modulus);
        divider.reciprocal = double(nearest) * modulus < 1 ? std::nextafter(nearest, 1.0F) : nearest;
        return divider;
    }

    // Of a number that has 2^63 added. The low byte of the result is a residue in [-128, 127].
    __device__ unsigned residue(uint2 number) const
    {
        unsigned sum = __dp4a(number.x, low_powers, __dp4a(number.y, high_powers, start));
        return sum - __float_as_uint(fmaf(__uint_as_float(sum), reciprocal, 0x1p23F)) * modulus;
    }
};

struct Dividers {
    int count;
    Divider at[MOST_MODULI];
};

// A block takes LINES lines through one slab. `across` blocks cover a stored row, and `down` a matrix.
template <bool K_ACROSS>
__global__ void __launch_bounds__(THREADS)
    pack(PackedFactor to, Lines from, const __grid_constant__ Dividers dividers, unsigned across, unsigned down)
{
    constexpr int WIDTH = K_ACROSS ? DEPTH : LINES, HEIGHT = K_ACROSS ? LINES : DEPTH;
    // By line, chunk and k, padded so that neither writing nor reading meets a bank twice.
    constexpr int CHUNK_PITCH = EACH + 1, LINE_PITCH = DEPTH / EACH * CHUNK_PITCH + (K_ACROSS ? 0 : 1);
    __shared__ double square[LINES * LINE_PITCH];
    const Matrix &matrix = from.matrix;
    unsigned batch = blockIdx.x / across / down;
    int64_t top = blockIdx.x / across % down * int64_t(HEIGHT), left = blockIdx.x % across * int64_t(WIDTH);
    int x = threadIdx.x % WIDTH, first_y = threadIdx.x / WIDTH;
    int rows = left + x < (K_ACROSS ? from.k : from.count) ? least((K_ACROSS ? from.count : from.k) - top, HEIGHT) : 0;
    const char *column = matrix.data + batch * matrix.batch_stride + top * matrix.pitch + (left + x) * sizeof(double);
    double values[EACH];
#pragma unroll
    for (int i = 0, y = first_y; i < EACH; i++, y += THREADS / WIDTH)
        values[i] = y < rows ? *reinterpret_cast<const double *>(column + y * matrix.pitch) : 0;

    int own = threadIdx.x / 8, chunk = threadIdx.x % 8;
    unsigned line = (K_ACROSS ? top : left) + own;
    LineProfile profile = line < from.count ? *matrix_line(&matrix, batch, line) : LineProfile{};
#pragma unroll
    for (int i = 0, y = first_y; i < EACH; i++, y += THREADS / WIDTH) {
        int k = K_ACROSS ? x : y;
        square[(K_ACROSS ? y : x) * LINE_PITCH + k / EACH * CHUNK_PITCH + k % EACH] = values[i];
    }
    __syncthreads();

    uint2 numbers[EACH];
#pragma unroll
    for (int i = 0; i < EACH; i++) {
        uint64_t whole = modular_whole(square[own * LINE_PITCH + chunk * CHUNK_PITCH + i], &profile);
        numbers[i] = {unsigned(whole), unsigned(whole >> 32) ^ 1u << 31};
    }
    char *out = to.line(batch * dividers.count, line) + (K_ACROSS ? left : top) / DEPTH * to.slab_bytes +
                16 * shuffled_chunk(own, chunk);
#pragma unroll 2
    for (int plane = 0; plane < dividers.count; plane++, out += to.plane_bytes) {
        unsigned words[EACH / 4];
#pragma unroll
        for (int i = 0; i < EACH; i += 4) {
            const Divider &divider = dividers.at[plane];
            words[i / 4] = __byte_perm(
                __byte_perm(divider.residue(numbers[i]), divider.residue(numbers[i + 1]), 0x40),
                __byte_perm(divider.residue(numbers[i + 2]), divider.residue(numbers[i + 3]), 0x40), 0x5410);
        }
        *reinterpret_cast<uint4 *>(out) = {words[0], words[1], words[2], words[3]};
    }
}

} // namespace

void modular_pack(Device *device, const PackedFactor &to, const Lines &from, int moduli)
{
    Dividers dividers = {moduli};
    for (int i = 0; i < moduli; i++)
        dividers.at[i] = Divider::of(modulus_at(i));
    unsigned along_k = to.slabs, over_lines = unsigned(to.padded_lines() / LINES);
    launch(device, from.k_across ? pack<true> : pack<false>, from.matrices * along_k * over_lines, THREADS, 0, to, from,
           dividers, from.k_across ? along_k : over_lines, from.k_across ? over_lines : along_k);
}
