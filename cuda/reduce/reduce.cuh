// What the kernels of reductions share: loading a few items, and the corner of the tree that one thread does.
#pragma once
#include "filter/order.cuh"

// These stand for an element type in a kernel's parameters. With the first, the type is known only as the kernel runs.
struct AnyValues {
};
struct Tallies {
};

template <class T> constexpr bool IS_TYPED = std::is_arithmetic<T>::value;

template <TallyKind KIND> using Kind = std::integral_constant<TallyKind, KIND>;

struct ReduceJob {
    Question question;
    ReducedLines lines;
    const char *from;
    char *to;
    Type read, written;
    bool writes_tallies;
    int64_t span;
    int rounds; // a power of two, up to MOST_ROUNDS: how often a thread loads its few items
};

constexpr int ROUND_LEVELS = 3, MOST_ROUNDS = 1 << ROUND_LEVELS;

// Calls `body` with a constant for the type, so that the loads of a loop in it are issued together.
template <class Body> __device__ __forceinline__ void with_constant_type(Type type, Body body)
{
    switch (type) {
    case TYPE_UINT8:
        return body(std::integral_constant<Type, TYPE_UINT8>());
    case TYPE_UINT16:
        return body(std::integral_constant<Type, TYPE_UINT16>());
    case TYPE_INT16:
        return body(std::integral_constant<Type, TYPE_INT16>());
    case TYPE_INT32:
        return body(std::integral_constant<Type, TYPE_INT32>());
    case TYPE_FLOAT32:
        return body(std::integral_constant<Type, TYPE_FLOAT32>());
    default:
        return body(std::integral_constant<Type, TYPE_FLOAT64>());
    }
}

// Calls body(kind, element) with the kernel's parameters. The light kinds get kernels for each type, which load
// vectors.
template <class Body> void with_kernel_types(const Reducing *work, bool vectors, Body body)
{
    auto choose = [&](auto kind) {
        constexpr TallyKind KIND = decltype(kind)::value;
        if (work->reads_tallies)
            return body(kind, Tallies());
        bool typed = false;
        with_type(work->input.type, [&](auto element) {
            using T = decltype(element);
            constexpr bool SUMS = KIND == (std::is_same<T, int32_t>::value ? TALLY_HALVES : TALLY_SUM);
            if constexpr (SUMS || KIND == TALLY_EXTREME ||
                          (IS_FLOAT<T> && (KIND == TALLY_SQUARES || KIND == TALLY_COUNTED))) {
                typed = vectors;
                if (typed)
                    body(kind, element);
            }
        });
        if (!typed)
            body(kind, AnyValues());
    };
    switch (work->question.kind) {
    case TALLY_SUM:
        return choose(Kind<TALLY_SUM>());
    case TALLY_SQUARES:
        return choose(Kind<TALLY_SQUARES>());
    case TALLY_HALVES:
        return choose(Kind<TALLY_HALVES>());
    case TALLY_COUNTED:
        return choose(Kind<TALLY_COUNTED>());
    case TALLY_MOMENTS:
        return choose(Kind<TALLY_MOMENTS>());
    case TALLY_EXTREME:
        return choose(Kind<TALLY_EXTREME>());
    case TALLY_PLACE:
        return choose(Kind<TALLY_PLACE>());
    }
}

// The words of a tally are `apart` doubles apart.
template <TallyKind KIND> __device__ __forceinline__ Tally tally_load(const double *from, int apart = 1)
{
    Tally tally = tally_empty();
#pragma unroll
    for (int word = 0; word < tally_words(KIND); word++)
        tally.at[word] = from[word * apart];
    return tally;
}

template <TallyKind KIND> __device__ __forceinline__ void tally_store(double *to, Tally tally, int apart = 1)
{
#pragma unroll
    for (int word = 0; word < tally_words(KIND); word++)
        to[word * apart] = tally.at[word];
}

template <TallyKind KIND> __device__ __forceinline__ void tally_deliver(const ReduceJob &job, int64_t at, Tally tally)
{
    if (job.writes_tallies)
        tally_store<KIND>(reinterpret_cast<double *>(job.to + at), tally);
    else
        answer_store(job.to + at, job.written, tally_answer(KIND, &job.question, tally));
}

template <TallyKind KIND, int N, int FIRST = 0, class Leaf> __device__ __forceinline__ Tally tree_of(Leaf leaf)
{
    if constexpr (N == 1)
        return leaf(FIRST);
    else
        return tally_merge(KIND, tree_of<KIND, N / 2, FIRST>(leaf), tree_of<KIND, N / 2, FIRST + N / 2>(leaf));
}

template <int N, class At, class Choose> __device__ __forceinline__ auto choose_among(At at, int valid, Choose choose)
{
    auto best = at(0);
#pragma unroll
    for (int i = 1; i < N; i++)
        best = i < valid ? choose(best, at(i)) : best;
    return best;
}

// Conversions to float64 are slow, so what is exact in the elements' own type is done there.
template <TallyKind KIND, int N, class At>
__device__ __forceinline__ Tally tally_of_typed(const Question &question, At at, int valid)
{
    using T = decltype(at(0));
    if constexpr (KIND == TALLY_SUM && !IS_FLOAT<T>) {
        int sum = choose_among<N>([&](int i) { return int(at(i)); }, valid, [](int a, int b) { return a + b; });
        return tally_of_value(KIND, &question, valid > 0 ? sum : 0, 0);
    } else if constexpr (KIND == TALLY_EXTREME && sizeof(T) <= 4) {
        bool least = seeks_least(&question);
        Ordered<T> best;
        if constexpr (IS_FLOAT<T>) {
            auto signed_at = [&](int i) { return at(i) * (least ? -1.0F : 1.0F); };
            if (question.omits_nan)
                best = choose_among<N>(signed_at, valid, [](T a, T b) {
                    return a != a ? b : b != b ? a : upper(a, b);
                });
            else
                best = choose_among<N>(signed_at, valid, [](T a, T b) { return upper(a, b); });
            best = least ? -best : best;
        } else {
            int flip = -int(least);
            best = flip ^
                   choose_among<N>([&](int i) { return at(i) ^ flip; }, valid, [](int a, int b) { return max(a, b); });
        }
        return valid > 0 ? tally_of_value(KIND, &question, best, 0) : tally_empty();
    } else {
        return tree_of<KIND, N>(
            [&](int i) { return i < valid ? tally_of_value(KIND, &question, at(i), 0) : tally_empty(); });
    }
}

template <int N> __device__ __forceinline__ bool none_is_omitted(const Question &question, const double (&values)[N])
{
    bool none = true;
    if (question.omits_nan)
        for (double value : values)
            none &= value == value;
    return none;
}

// GROUPS tallies, each of N items of a line that start at place(group). Those from `end` on are left out.
template <TallyKind KIND, class T, int N, int GROUPS, class Place>
__device__ __forceinline__ void tallies_of_items(const ReduceJob &job, Stride line, int end, Place place,
                                                 Tally (&tallies)[GROUPS])
{
    const Stride &along = job.lines.along;
    auto address = [&](int group, int i) { return job.from + line.from + min(place(group) + i, end - 1) * along.from; };
    double values[GROUPS][N];
    if constexpr (std::is_same<T, AnyValues>::value)
        with_constant_type(job.read, [&](auto type) {
#pragma unroll
            for (int i = 0; i < GROUPS * N; i++)
                values[i / N][i % N] = element_load(address(i / N, i % N), decltype(type)::value, 0);
        });
#pragma unroll
    for (int group = 0; group < GROUPS; group++) {
        if constexpr (KIND == TALLY_MOMENTS && std::is_same<T, AnyValues>::value) {
            if (place(group) + N <= end && none_is_omitted(job.question, values[group])) {
                // The counts are then constants, which takes most of the work out of a merge.
                const Question plain = {};
                tallies[group] =
                    tree_of<KIND, N>([&](int i) { return tally_of_value(KIND, &plain, values[group][i], 0); });
                continue;
            }
        }
        double index = double(line.index + place(group) * along.index), step = double(along.index);
        tallies[group] = tree_of<KIND, N>([&](int i) {
            Tally tally;
            if constexpr (std::is_same<T, Tallies>::value)
                tally = tally_load<KIND>(reinterpret_cast<const double *>(address(group, i)));
            else
                tally = tally_of_value(KIND, &job.question, values[group][i], index + i * step);
            return place(group) + i < end ? tally : tally_empty();
        });
    }
}

// Tallies that wait for their neighbours in the tree, in registers.
template <TallyKind KIND> struct Waiting {
    Tally levels[ROUND_LEVELS] = {};

    // After a power of two of rounds, this returns the tally of them all.
    template <int LEVEL = 0> __device__ __forceinline__ Tally add(int round, Tally tally)
    {
        if constexpr (LEVEL < ROUND_LEVELS) {
            if (round >> LEVEL & 1)
                return add<LEVEL + 1>(round, tally_merge(KIND, levels[LEVEL], tally));
            levels[LEVEL] = tally;
        }
        return tally;
    }
};

// Whether every line, and each span of it, starts on a multiple of `bytes`. The first `skipped` kept axes do not count.
inline bool lines_are_aligned(const ReduceJob &job, int64_t along, int skipped, int bytes)
{
    uint64_t bits = uintptr_t(job.from) | uint64_t(along);
    for (int i = skipped; i < job.lines.kept.used; i++)
        bits |= uint64_t(job.lines.kept.axes[i].from);
    return bits % bytes == 0;
}

void reduce_runs(Device *device, const Reducing *work, ReduceJob job);
// Returns false if there are too many values for it.
bool quantile_by_sorting(Device *device, const Quantiling *work, const Lattice &kept, const Lattice &reduced);
