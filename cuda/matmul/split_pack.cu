// Getting the factors of a split product ready: surveying their lines, and packing them.
#include "matmul/split.cuh"

#include <cuda_fp16.h>

namespace
{

constexpr int THREADS = 256, SURVEYED_EACH = 128, LINES_EACH = 64;

// `across` blocks cover a row. A thread takes SURVEYED_EACH values of one line.
template <bool BY_COLUMN>
__global__ void __launch_bounds__(THREADS) survey_lines(const __grid_constant__ Survey survey, unsigned across)
{
    const View &view = survey.values;
    int64_t down = blockIdx.x / across, along = blockIdx.x % across;
    int64_t row = BY_COLUMN ? down * SURVEYED_EACH : down * (THREADS / 32) + threadIdx.x / 32;
    int64_t column = BY_COLUMN ? along * THREADS + threadIdx.x : along * 32 * SURVEYED_EACH + threadIdx.x % 32;
    int64_t stride = BY_COLUMN ? view.pitch : 32 * sizeof(float);
    int count = least(BY_COLUMN ? view.rect.rows - row : (view.rect.columns - column + 31) / 32, SURVEYED_EACH);
    if (row >= view.rect.rows || column >= view.rect.columns)
        count = 0;

    const char *from = view_row(&view, 0, row) + column * sizeof(float);
    LineSurvey own = {};
#pragma unroll 16
    for (int i = 0; i < count; i++)
        line_survey_add(&own, *reinterpret_cast<const uint32_t *>(from + i * stride));
    for (int distance = BY_COLUMN ? 0 : 16; distance > 0; distance /= 2) {
        own.largest = max(own.largest, __shfl_xor_sync(~0u, own.largest, distance));
        own.smallest_negated = max(own.smallest_negated, __shfl_xor_sync(~0u, own.smallest_negated, distance));
        own.tally += __shfl_xor_sync(~0u, own.tally, distance);
    }
    if (count > 0 && (BY_COLUMN || threadIdx.x % 32 == 0)) {
        LineSurvey *line = survey.lines + (BY_COLUMN ? view.rect.column + column : view.rect.row + row);
        atomicMax(&line->largest, own.largest);
        atomicMax(&line->smallest_negated, own.smallest_negated);
        atomicAdd(reinterpret_cast<unsigned long long *>(&line->tally), own.tally);
    }
}

// A block takes 64 lines through one group of k.
template <bool K_ACROSS>
__global__ void __launch_bounds__(THREADS)
    pack(PackedFactor to, Matrix from, int64_t lines, int64_t k, const LineSurvey *surveys, unsigned across)
{
    constexpr int SIDE = LINES_EACH;
    static_assert(SIDE == GROUP_DEPTH);
    __shared__ float square[SIDE][SIDE + 1]; // line, k
    int64_t top = blockIdx.x / across * int64_t(SIDE), left = blockIdx.x % across * int64_t(SIDE);
    int x = threadIdx.x % SIDE, first_y = threadIdx.x / SIDE;
    int rows = left + x < (K_ACROSS ? k : lines) ? least((K_ACROSS ? lines : k) - top, SIDE) : 0;
    const char *column = from.data + (top + first_y) * from.pitch + (left + x) * sizeof(float);
    float values[SIDE * SIDE / THREADS];
#pragma unroll
    for (int y = 0; y < SIDE; y += THREADS / SIDE)
        values[y * SIDE / THREADS] = first_y + y < rows ? *reinterpret_cast<const float *>(column + y * from.pitch) : 0;

    int own = threadIdx.x / 4, chunk = threadIdx.x % 4;
    unsigned line = (K_ACROSS ? top : left) + own;
    float scale = line < lines ? __int_as_float((FLOAT_BIAS - line_survey_shift(surveys + line)) << 23) : 0;
#pragma unroll
    for (int y = 0; y < SIDE; y += THREADS / SIDE)
        (K_ACROSS ? square[first_y + y][x] : square[x][first_y + y]) = values[y * SIDE / THREADS];
    __syncthreads();

    char *first = to.line(line) + (K_ACROSS ? left : top) / SLAB_DEPTH * to.slab_bytes;
#pragma unroll
    for (int i = 0; i < GROUP_DEPTH / SLAB_DEPTH; i++) {
        Vector<__half2> high, low;
#pragma unroll
        for (int j = 0; j < 4; j++) {
            const float *pair = &square[own][i * SLAB_DEPTH + chunk * 8 + 2 * j];
            float first = pair[0] * scale, second = pair[1] * scale;
            high.at[j] = __floats2half2_rn(first, second);
            low.at[j] = __floats2half2_rn(first - __low2float(high.at[j]), second - __high2float(high.at[j]));
        }
        uint4 *out = reinterpret_cast<uint4 *>(first + i * to.slab_bytes);
        out[chunk ^ own % 8] = reinterpret_cast<const uint4 &>(high);
        out[(chunk + 4) ^ own % 8] = reinterpret_cast<const uint4 &>(low);
    }
}

} // namespace

void cuda_survey(Device *device, const Survey *survey)
{
    const Rect &rect = survey->values.rect;
    int64_t across = divide_up(rect.columns, survey->by_column ? THREADS : 32 * SURVEYED_EACH);
    int64_t down = divide_up(rect.rows, survey->by_column ? SURVEYED_EACH : THREADS / 32);
    launch(device, survey->by_column ? survey_lines<true> : survey_lines<false>, across * down, THREADS, 0, *survey,
           unsigned(across));
}

void split_pack(Device *device, const PackedFactor &to, const Matrix &from, bool k_across, int64_t lines, int64_t k,
                const LineSurvey *surveys)
{
    int64_t groups = divide_up(k, GROUP_DEPTH), runs_of_lines = round_up(lines, to.block_lines) / LINES_EACH;
    launch(device, k_across ? pack<true> : pack<false>, groups * runs_of_lines, THREADS, 0, to, from, lines, k, surveys,
           unsigned(k_across ? groups : runs_of_lines));
}

void cuda_pack(Device *device, const Packing *packing)
{
    const View &values = packing->values;
    Rect lines = packing->by_column ? rect_transposed(values.rect) : values.rect;
    split_pack(device, PackedFactor(packing->packed.data, PACKED_LINES, lines.columns, packing->packed.frame_stride),
               {values.data, values.pitch}, !packing->by_column, lines.rows, lines.columns, packing->lines + lines.row);
}
