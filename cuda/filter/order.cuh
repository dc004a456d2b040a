// Least, greatest and sorted runs in registers. NaN spreads to both sides of a comparison, and -0 is below +0.
#pragma once
#include "common.cuh"

// What values of T are compared as.
template <class T> using Ordered = std::conditional_t<(sizeof(T) < 4), int32_t, T>;

template <bool GREATER, class V> __device__ inline V extreme_of(V a, V b)
{
    if constexpr (!IS_FLOAT<V>) {
        return GREATER ? max(a, b) : min(a, b);
    } else if constexpr (sizeof(V) == 8) {
        return GREATER ? greater(a, b) : lesser(a, b);
    } else {
#if __CUDA_ARCH__ >= 800
        float chosen;
        if constexpr (GREATER)
            asm("max.NaN.f32 %0, %1, %2;" : "=f"(chosen) : "f"(a), "f"(b));
        else
            asm("min.NaN.f32 %0, %1, %2;" : "=f"(chosen) : "f"(a), "f"(b));
        return chosen;
#else
        return GREATER ? greater_float(a, b) : lesser_float(a, b);
#endif
    }
}

template <class V> __device__ inline V lower(V a, V b)
{
    return extreme_of<false>(a, b);
}

template <class V> __device__ inline V upper(V a, V b)
{
    return extreme_of<true>(a, b);
}

template <class V, int N> struct Sorted {
    V at[N > 0 ? N : 1];

    // Every second value, from the one at FIRST.
    template <int FIRST> __device__ auto alternate() const
    {
        constexpr int COUNT = (N + 1 - FIRST) / 2;
        Sorted<V, COUNT> half = {};
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            half.at[i] = at[2 * i + FIRST];
        return half;
    }
};

// Batcher's odd-even merge. The compiler drops the comparisons whose results are not used.
template <class V, int M, int N> __device__ inline Sorted<V, M + N> merge(const Sorted<V, M> &a, const Sorted<V, N> &b)
{
    if constexpr (M == 0) {
        return b;
    } else if constexpr (N == 0) {
        return a;
    } else if constexpr (M == 1 && N == 1) {
        return {{lower(a.at[0], b.at[0]), upper(a.at[0], b.at[0])}};
    } else {
        constexpr int ODDS = M / 2 + N / 2, EVENS = M + N - ODDS;
        auto even = merge(a.template alternate<0>(), b.template alternate<0>());
        auto odd = merge(a.template alternate<1>(), b.template alternate<1>());
        Sorted<V, M + N> all;
        all.at[0] = even.at[0];
        all.at[M + N - 1] = EVENS == ODDS ? odd.at[ODDS - 1] : even.at[EVENS - 1];
#pragma unroll
        for (int i = 0; i < (M + N - 1) / 2; i++) {
            all.at[2 * i + 1] = lower(odd.at[i], even.at[i + 1]);
            all.at[2 * i + 2] = upper(odd.at[i], even.at[i + 1]);
        }
        return all;
    }
}

// N elements that are `step` apart.
template <int N, class T> __device__ inline Sorted<Ordered<T>, N> sort(const T *first, int step)
{
    if constexpr (N == 1)
        return {{Ordered<T>(*first)}};
    else
        return merge(sort<N / 2>(first, step), sort<N - N / 2>(first + N / 2 * step, step));
}

// The median of both runs: the least upper end among the ways of taking half of the values from them.
template <class V, int M, int N> __device__ inline V median_of(const Sorted<V, M> &most, const Sorted<V, N> &rest)
{
    constexpr int MIDDLE = (M + N) / 2;
    V median = most.at[MIDDLE];
#pragma unroll
    for (int taken = 1; taken <= N; taken++)
        median = lower(median, upper(most.at[MIDDLE - taken], rest.at[taken - 1]));
    return median;
}
