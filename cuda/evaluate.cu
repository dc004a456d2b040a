// Formulas. A thread runs each instruction on several elements at once, which spreads the cost of reading it.
#include "each.cuh"

namespace
{

constexpr int THREADS = 128;
// With fewer, a kernel takes as long as one thread does, so each gets one.
constexpr int64_t MANY_ELEMENTS = 1 << 16;

// A thread's elements: `count` of them along one row, blockDim.x apart.
struct Elements {
    int64_t frame, row, first;
    int count;
};

template <class T, class Real, int EACH>
__device__ inline void load_dense(Real (&values)[EACH], const char *row, Elements at)
{
    const T *from = reinterpret_cast<const T *>(row) + at.first;
#pragma unroll
    for (int i = 0; i < EACH; i++)
        values[i] = i < at.count ? Real(from[i * blockDim.x]) : 1;
}

// Out of line, since they are long.
template <class Real> __device__ __noinline__ Real operate_rarely(Operation operation, Real a, Real b, Real c)
{
#define CASE(name, arity, value)                                                                                       \
    case OPERATION_##name:                                                                                             \
        return Real(value);
    switch (operation) {
        EACH_RARE_OPERATION(CASE)
    default:
        return a;
    }
#undef CASE
}

template <class Real>
__device__ __noinline__ Real fetch_one(const Evaluation &evaluation, Term term, int64_t frame, int64_t row,
                                       int64_t sample)
{
    int channels = evaluation.output.channels;
    int64_t column = channels == 1 ? sample : sample / channels;
    return Real(evaluation_term(&evaluation, term, frame, row, column, int(sample - column * channels)));
}

// A neighbour or a position. Only neighbours beyond the ends of a row need be found one by one.
template <class Real, int EACH>
__device__ inline void fetch_placed(Real (&values)[EACH], const Evaluation &evaluation, Term term, Elements at)
{
    const BroadcastView &array = evaluation.arrays[term.index];
    int64_t channels = evaluation.output.channels, frame = at.frame, row = at.row;
    bool in_runs = term.kind == TERM_NEIGHBOUR && array.type == evaluation.output.type &&
                   broadcast_is_dense(&array, channels) && evaluation_shift(&evaluation, term, ALONG_FRAMES, &frame) &&
                   evaluation_shift(&evaluation, term, ALONG_ROWS, &row);
    int64_t first = at.first + term.offsets.along[ALONG_COLUMNS] * channels;
    uint64_t position = evaluation.output.rect.column * channels + first;
    uint64_t samples = in_runs ? evaluation.lengths[ALONG_COLUMNS] * channels : 0;
    const Real *from = reinterpret_cast<const Real *>(broadcast_row(&array, frame, row)) + first;
#pragma unroll
    for (int i = 0; i < EACH; i++)
        values[i] = i < at.count && position + i * blockDim.x < samples ? from[i * blockDim.x] : 1;
#pragma unroll
    for (int i = 0; i < EACH; i++)
        if (i < at.count && position + i * blockDim.x >= samples)
            values[i] = fetch_one<Real>(evaluation, term, at.frame, at.row, at.first + i * blockDim.x);
}

template <bool PLAIN, class Real, int EACH>
__device__ inline void fetch(Real (&values)[EACH], const Evaluation &evaluation, Term term, Elements at,
                             const Real *slots)
{
    if (!PLAIN && term.kind != TERM_NUMBER && term.kind != TERM_SLOT && term.kind != TERM_ARRAY)
        return fetch_placed(values, evaluation, term, at);
    if (term.kind != TERM_ARRAY) {
#pragma unroll
        for (int i = 0; i < EACH; i++)
            values[i] = term.kind == TERM_SLOT ? slots[(term.index * EACH + i) * THREADS] : Real(term.number);
        return;
    }
    const BroadcastView &array = evaluation.arrays[term.index];
    const char *row = broadcast_row(&array, at.frame, at.row);
    unsigned channels = evaluation.output.channels;
    bool dense = broadcast_is_dense(&array, channels);
    if (dense && array.type == evaluation.output.type)
        return load_dense<Real>(values, row, at);
    if (dense && array.type == TYPE_UINT8)
        return load_dense<uint8_t>(values, row, at);
    if (dense && array.type == TYPE_UINT16)
        return load_dense<uint16_t>(values, row, at);
    if (array.column_stride == 0 && array.channel_stride == 0) {
        Real value = Real(element_load(row, array.type, 0));
#pragma unroll
        for (int i = 0; i < EACH; i++)
            values[i] = value;
        return;
    }
    int64_t column = at.first / channels;
    unsigned beyond = at.first - column * channels;
#pragma unroll
    for (int i = 0; i < EACH; i++, beyond += blockDim.x)
        values[i] = i < at.count
                        ? Real(broadcast_at(&array, at.frame, at.row, column + beyond / channels, beyond % channels))
                        : 1;
}

template <bool PLAIN, class Real, int EACH>
__device__ inline void evaluate_elements(const Evaluation &evaluation, Elements at)
{
    Real *slots = shared_memory<Real>() + threadIdx.y * blockDim.x + threadIdx.x;
    Real firsts[EACH], seconds[EACH] = {}, thirds[EACH] = {};
    for (int n = 0;;) {
        const Instruction instruction = evaluation.formula.instructions[n];
        fetch<PLAIN>(firsts, evaluation, instruction.terms[0], at, slots);
        if (operation_arity(instruction.operation) > 1)
            fetch<PLAIN>(seconds, evaluation, instruction.terms[1], at, slots);
        if (operation_arity(instruction.operation) > 2)
            fetch<PLAIN>(thirds, evaluation, instruction.terms[2], at, slots);
#define LOOP(name, arity, value)                                                                                       \
    case OPERATION_##name:                                                                                             \
        _Pragma("unroll") for (int i = 0; i < EACH; i++)                                                               \
        {                                                                                                              \
            [[maybe_unused]] const Real a = firsts[i], b = seconds[i], c = thirds[i];                                  \
            firsts[i] = Real(value);                                                                                   \
        }                                                                                                              \
        break;
        switch (instruction.operation) {
            EACH_COMMON_OPERATION(LOOP)
        default:
#pragma unroll
            for (int i = 0; i < EACH && !PLAIN; i++)
                firsts[i] = operate_rarely(instruction.operation, firsts[i], seconds[i], thirds[i]);
        }
#undef LOOP
        if (++n == evaluation.formula.instruction_count)
            break;
#pragma unroll
        for (int i = 0; i < EACH; i++)
            slots[(instruction.slot * EACH + i) * THREADS] = firsts[i];
    }
    Real *out = reinterpret_cast<Real *>(view_row(&evaluation.output, at.frame, at.row)) + at.first;
#pragma unroll
    for (int i = 0; i < EACH; i++)
        if (i < at.count)
            out[i * blockDim.x] = firsts[i];
    int channels = evaluation.output.channels;
    bool copies = evaluation.alpha_from >= 0 || (!PLAIN && evaluation.formula.edges.kept >= 0);
    for (int i = 0; i < at.count && copies; i++) {
        int64_t sample = at.first + i * blockDim.x, column = channels == 1 ? sample : sample / channels;
        int channel = int(sample - column * channels);
        if (int array = evaluation_copies(&evaluation, at.frame, at.row, column, channel); array >= 0)
            out[i * blockDim.x] = broadcast_at(&evaluation.arrays[array], at.frame, at.row, column, channel);
    }
}

template <bool PLAIN, class Real, int EACH>
__global__ void __launch_bounds__(THREADS, !PLAIN              ? 4
                                           : sizeof(Real) == 4 ? 7
                                                               : 6)
    evaluate(Walk walk, const __grid_constant__ Evaluation evaluation)
{
    await_earlier_kernels();
    walk.each_run(blockIdx.x, gridDim.x, [&](int64_t frame, int64_t row, int64_t first, int64_t end) {
        evaluate_elements<PLAIN, Real, EACH>(
            evaluation, {frame, row, first, int(unsigned(end - first + blockDim.x - 1) / blockDim.x)});
    });
}

template <class Real, int EACH> void run(Device *device, const Evaluation &evaluation)
{
    const View &output = evaluation.output;
    dim3 threads = Walk::shape_for(divide_up(view_samples(&output), least(EACH, 4)), THREADS);
    Walk walk(output.rect.frames, output.rect.rows, view_samples(&output), threads, EACH);
    launch<EARLY>(device, evaluation.formula.plain ? evaluate<true, Real, EACH> : evaluate<false, Real, EACH>,
                  walk.blocks(), threads, evaluation.formula.slot_count * THREADS * EACH * sizeof(Real), walk,
                  evaluation);
}

} // namespace

void cuda_evaluate(Device *device, const Evaluation *evaluation)
{
    const View &output = evaluation->output;
    bool singly = view_samples(&output) == 1 || rect_pixels(output.rect) * output.channels < MANY_ELEMENTS;
    with_float_type(output.type, [&](auto element) {
        using Real = decltype(element);
        (singly ? run<Real, 1> : run<Real, 32 / sizeof(Real)>)(device, *evaluation);
    });
}
