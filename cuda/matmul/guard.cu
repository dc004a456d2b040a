// The guard's kernels: surveying and profiling the lines of the factors, and checking the sums.
#include "common.cuh"

namespace
{

constexpr int THREADS = 256, SURVEYED_EACH = 128, CHECKED_EACH = 32;

template <class T> __device__ T warp_sum(T value)
{
    for (int distance = 16; distance > 0; distance /= 2)
        value += __shfl_xor_sync(~0u, value, distance);
    return value;
}

__device__ uint32_t warp_max(uint32_t value)
{
    for (int distance = 16; distance > 0; distance /= 2)
        value = max(value, __shfl_xor_sync(~0u, value, distance));
    return value;
}

__device__ void add_atomically(uint64_t *total, uint64_t value)
{
    atomicAdd(reinterpret_cast<unsigned long long *>(total), value);
}

// The two passes. Each gathers a thread's values of one line, joins those of a warp, and adds them to the line.
template <Type TYPE> struct FirstPass {
    LineSurvey own = {};

    __device__ FirstPass(const Survey &, int64_t)
    {
    }

    __device__ void add(uint64_t bits)
    {
        line_survey_add(&own, bits, TYPE);
    }

    __device__ void join_warp()
    {
        own = {warp_max(own.largest), warp_max(own.finest_negated), warp_sum(own.tally)};
    }

    __device__ void store(const Survey &survey, int64_t line) const
    {
        atomicMax(&survey.lines[line].largest, own.largest);
        atomicMax(&survey.lines[line].finest_negated, own.finest_negated);
        add_atomically(&survey.lines[line].tally, own.tally);
    }
};

template <Type TYPE> struct SecondPass {
    // A thread's magnitudes, and a warp's logarithms and counts, fit 32 bits, which are quicker to add.
    static_assert((32 * SURVEYED_EACH * (UINT64_C(2048) << LOG_PLACES)) >> 32 == 0);
    static_assert((SURVEYED_EACH * (UINT64_C(2) << MAGNITUDE_PLACES)) >> 32 == 0);
    uint32_t top, magnitudes = 0, logarithms = 0, counts = 0;
    LineSums sums = {};

    __device__ SecondPass(const Survey &survey, int64_t line)
        : top(survey.lines[line].largest >> word_fraction_bits(TYPE))
    {
    }

    __device__ void add(uint64_t bits)
    {
        LineSums one = {};
        line_sums_add(&one, bits, TYPE, top);
        magnitudes += uint32_t(one.magnitudes);
        sums.squares += one.squares;
        logarithms += uint32_t(one.logarithms);
        counts += uint32_t(one.counts >> 32) << 16 | uint32_t(one.counts);
    }

    __device__ void join_warp()
    {
        sums = {warp_sum(uint64_t(magnitudes)), warp_sum(sums.squares)};
        magnitudes = 0;
        logarithms = warp_sum(logarithms);
        counts = warp_sum(counts);
    }

    __device__ void store(const Survey &survey, int64_t line) const
    {
        add_atomically(&survey.sums[line].magnitudes, sums.magnitudes + magnitudes);
        add_atomically(&survey.sums[line].squares, sums.squares);
        add_atomically(&survey.sums[line].logarithms, logarithms);
        add_atomically(&survey.sums[line].counts, uint64_t(counts >> 16) << 32 | counts % (1 << 16));
    }
};

// `across` blocks cover a row, and `down` a frame. A thread takes SURVEYED_EACH values of one line.
template <class Bits, class Pass, bool BY_COLUMN>
__global__ void __launch_bounds__(THREADS, 4)
    survey_lines(const __grid_constant__ Survey survey, unsigned across, unsigned down)
{
    const View &view = survey.values;
    int64_t frame = blockIdx.x / across / down, level = blockIdx.x / across % down, along = blockIdx.x % across;
    int64_t row = BY_COLUMN ? level * SURVEYED_EACH : level * (THREADS / 32) + threadIdx.x / 32;
    int64_t column = BY_COLUMN ? along * THREADS + threadIdx.x : along * 32 * SURVEYED_EACH + threadIdx.x % 32;
    if (BY_COLUMN ? column >= view.rect.columns : row >= view.rect.rows)
        return;
    int64_t stride = BY_COLUMN ? view.pitch : 32 * sizeof(Bits);
    int count = least(BY_COLUMN ? view.rect.rows - row : (view.rect.columns - column + 31) / 32, SURVEYED_EACH);
    int64_t line =
        (view.rect.frame + frame) * survey.frame_lines + (BY_COLUMN ? view.rect.column + column : view.rect.row + row);

    const char *from = view_row(&view, frame, row) + column * sizeof(Bits);
    Pass pass(survey, line);
    constexpr int AT_ONCE = 16;
#pragma unroll 1
    for (; count >= AT_ONCE; count -= AT_ONCE) {
        Bits values[AT_ONCE];
#pragma unroll
        for (int i = 0; i < AT_ONCE; i++, from += stride)
            values[i] = *reinterpret_cast<const Bits *>(from);
#pragma unroll
        for (Bits value : values)
            pass.add(value);
    }
#pragma unroll 4
    for (; count > 0; count--, from += stride)
        pass.add(*reinterpret_cast<const Bits *>(from));
    if (!BY_COLUMN)
        pass.join_warp();
    if (BY_COLUMN || threadIdx.x % 32 == 0)
        pass.store(survey, line);
}

template <class Bits, class Pass> void run_survey(Device *device, const Survey &survey)
{
    const Rect &rect = survey.values.rect;
    int64_t across = divide_up(rect.columns, survey.by_column ? THREADS : 32 * SURVEYED_EACH);
    int64_t down = divide_up(rect.rows, survey.by_column ? SURVEYED_EACH : THREADS / 32);
    launch(device, survey.by_column ? survey_lines<Bits, Pass, true> : survey_lines<Bits, Pass, false>,
           rect.frames * across * down, THREADS, 0, survey, unsigned(across), unsigned(down));
}

template <class Bits, Type TYPE> void run_pass(Device *device, const Survey &survey)
{
    (survey.sums ? run_survey<Bits, SecondPass<TYPE>> : run_survey<Bits, FirstPass<TYPE>>)(device, survey);
}

__global__ void __launch_bounds__(THREADS) profile_lines(const __grid_constant__ Profiling work)
{
    int64_t index = int64_t(blockIdx.x) * THREADS + threadIdx.x;
    WorstLine worst = {};
    LineKind kind = index < work.count ? profile_line(&work, index, &worst) : LINE_PLAIN;
    if (kind != LINE_PLAIN)
        atomicAdd(kind == LINE_NAN ? &work.factor->nan_lines : &work.factor->extreme_lines, 1);
    uint32_t words[sizeof worst / sizeof(uint32_t)], *totals = reinterpret_cast<uint32_t *>(&work.factor->worst);
    memcpy(words, &worst, sizeof words);
    uint32_t own = 0;
#pragma unroll
    for (int i = 0; i < COUNT_OF(words); i++) {
        uint32_t most = warp_max(words[i]);
        own = threadIdx.x % 32 == i ? most : own;
    }
    if (own > 0)
        atomicMax(totals + threadIdx.x % 32, own);
}

// A thread goes down CHECKED_EACH sums of one column.
template <class T>
__global__ void __launch_bounds__(THREADS)
    check_sums(const __grid_constant__ SumCheck check, unsigned across, unsigned down)
{
    constexpr int AT_ONCE = 8;
    constexpr Type TYPE = TYPE_OF<T>;
    __shared__ LineProfile rows[CHECKED_EACH];
    const View &view = check.sum;
    int64_t frame = blockIdx.x / across / down, top = int64_t(blockIdx.x / across % down) * CHECKED_EACH;
    int64_t x = int64_t(blockIdx.x % across) * THREADS + threadIdx.x;
    int count = least(view.rect.rows - top, CHECKED_EACH);
    if (threadIdx.x < count)
        rows[threadIdx.x] = check.rows[frame * check.row_frame_lines + top + threadIdx.x];
    bool rows_are_rounded = __syncthreads_or(threadIdx.x < count && rows[threadIdx.x].risk.error > 0);
    if (x >= view.rect.columns)
        return;
    LineProfile column = check.columns[frame * check.column_frame_lines + x];
    if (!rows_are_rounded && column.risk.error == 0)
        return;
    for (int first = 0; first < count; first += AT_ONCE) {
        T sums[AT_ONCE];
#pragma unroll
        for (int i = 0; i < AT_ONCE; i++)
            sums[i] = first + i < count ? reinterpret_cast<const T *>(view_row(&view, frame, top + first + i))[x] : 0;
#pragma unroll
        for (int i = 0; i < AT_ONCE; i++)
            if (first + i < count && !sum_is_safe(sums[i], TYPE, &rows[first + i], &column, check.allowance))
                sum_check_mark(&check, &rows[first + i].risk, &column.risk, top + first + i, x);
    }
}

} // namespace

void cuda_survey(Device *device, const Survey *survey)
{
    bool narrow = survey->values.type == TYPE_FLOAT32;
    (narrow ? run_pass<uint32_t, TYPE_FLOAT32> : run_pass<uint64_t, TYPE_FLOAT64>)(device, *survey);
}

void cuda_profile(Device *device, const Profiling *profiling)
{
    launch(device, profile_lines, divide_up(profiling->count, THREADS), THREADS, 0, *profiling);
}

void cuda_check_sums(Device *device, const SumCheck *check)
{
    const Rect &rect = check->sum.rect;
    int64_t across = divide_up(rect.columns, THREADS), down = divide_up(rect.rows, CHECKED_EACH);
    launch(device, check->sum.type == TYPE_FLOAT32 ? check_sums<float> : check_sums<double>,
           rect.frames * across * down, THREADS, 0, *check, unsigned(across), unsigned(down));
}
