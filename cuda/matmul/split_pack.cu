// Packing the factors of a split product.
#include "matmul/split.cuh"

#include <cuda_fp16.h>

namespace
{

constexpr int THREADS = 256, SIDE = PACKED_DEPTH;

// A block takes SIDE lines through SIDE values of k. `across` blocks cover a stored row, and `down` a matrix.
template <bool K_ACROSS>
__global__ void __launch_bounds__(THREADS) pack(PackedFactor to, Lines from, unsigned across, unsigned down)
{
    __shared__ float square[SIDE][SIDE + 1]; // line, k
    const Matrix &matrix = from.matrix;
    unsigned batch = blockIdx.x / across / down;
    int64_t top = blockIdx.x / across % down * int64_t(SIDE), left = blockIdx.x % across * int64_t(SIDE);
    int x = threadIdx.x % SIDE, first_y = threadIdx.x / SIDE;
    int rows = left + x < (K_ACROSS ? from.k : from.count) ? least((K_ACROSS ? from.count : from.k) - top, SIDE) : 0;
    const char *column =
        matrix.data + batch * matrix.batch_stride + (top + first_y) * matrix.pitch + (left + x) * sizeof(float);
    float values[SIDE * SIDE / THREADS];
#pragma unroll
    for (int y = 0; y < SIDE; y += THREADS / SIDE)
        values[y * SIDE / THREADS] =
            first_y + y < rows ? *reinterpret_cast<const float *>(column + y * matrix.pitch) : 0;

    int own = threadIdx.x / 4, chunk = threadIdx.x % 4;
    unsigned line = (K_ACROSS ? top : left) + own;
    float scale = line < from.count ? split_scale(matrix_line(&matrix, batch, line), -1) : 0;
#pragma unroll
    for (int y = 0; y < SIDE; y += THREADS / SIDE)
        (K_ACROSS ? square[first_y + y][x] : square[x][first_y + y]) = values[y * SIDE / THREADS];
    __syncthreads();

    char *first = to.line(batch, line) + (K_ACROSS ? left : top) / SLAB_DEPTH * to.slab_bytes;
#pragma unroll
    for (int i = 0; i < SIDE / SLAB_DEPTH; i++) {
        Vector<__half2> high, low;
#pragma unroll
        for (int j = 0; j < 4; j++) {
            const float *pair = &square[own][i * SLAB_DEPTH + chunk * 8 + 2 * j];
            float first = pair[0] * scale, second = pair[1] * scale;
            high.at[j] = __floats2half2_rn(first, second);
            low.at[j] = __floats2half2_rn(first - __low2float(high.at[j]), second - __high2float(high.at[j]));
        }
        uint4 *out = reinterpret_cast<uint4 *>(first + i * to.slab_bytes);
        out[shuffled_chunk(own, chunk)] = reinterpret_cast<const uint4 &>(high);
        out[shuffled_chunk(own, chunk + 4)] = reinterpret_cast<const uint4 &>(low);
    }
}

void run_pack(Device *device, const PackedFactor &to, const Lines &from)
{
    unsigned along_k = unsigned(divide_up(from.k, SIDE)), over_lines = unsigned(to.padded_lines() / SIDE);
    launch(device, from.k_across ? pack<true> : pack<false>, from.matrices * along_k * over_lines, THREADS, 0, to, from,
           from.k_across ? along_k : over_lines, from.k_across ? over_lines : along_k);
}

} // namespace

SplitFactors split_pack(Device *device, const Product &p, int height, int width, char *scratch)
{
    Lines rows = lines_of(p, true), columns = lines_of(p, false);
    if (p.packed)
        return {split_layout_beforehand(p.a.data, p.a.batch_stride, rows),
                split_layout_beforehand(p.b.data, p.b.batch_stride, columns)};
    PackedFactor a = split_layout(scratch, height, rows), b = split_layout(scratch + a.bytes(), width, columns);
    if (!p.same_a)
        run_pack(device, a, rows);
    run_pack(device, b, columns);
    return {a, b};
}

void cuda_pack(Device *device, const Packing *packing)
{
    const View &values = packing->values;
    Rect rect = packing->by_column ? rect_transposed(values.rect) : values.rect;
    Lines lines = {{.data = values.data, .pitch = values.pitch, .lines = packing->lines},
                   !packing->by_column,
                   rect.rows,
                   rect.columns,
                   1};
    run_pack(device, split_layout_beforehand(packing->packed.data, packing->packed.frame_stride, lines), lines);
}
