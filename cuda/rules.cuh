// The arithmetic of the 3 x 3 filters, in the order that filter_point.h lays down.
#pragma once

#include "filter.cuh"

template <class T> struct Triple {
    T at[3];
};

// Bit 3 y + x of MASK says that the weight at y, x is used. ANY_MASK looks at the weights instead.
constexpr int FULL_MASK = 0777, CROSS_MASK = 0272, ANY_MASK = -1;

inline int stencil_mask(const Filter &filter)
{
    int mask = 0;
    for (int i = 0; i < 9; i++)
        mask |= (filter.weights[i / 3][i % 3] != 0) << i;
    return mask;
}

template <class T_, int MASK> struct StencilRule {
    using T = T_;
    using Out = T;
    T weights[3][3];

    explicit StencilRule(const Filter &filter)
    {
        for (int i = 0; i < 9; i++)
            weights[i / 3][i % 3] = T(filter.weights[i / 3][i % 3]);
    }

    __device__ Triple<T> digest(const T *element, int step) const
    {
        return {{element[-step], element[0], element[step]}};
    }

    __device__ T add_row(int y, Triple<T> row, T sum) const
    {
#pragma unroll
        for (int x = 0; x < 3; x++)
            if (MASK == ANY_MASK ? weights[y][x] != 0 : MASK >> (3 * y + x) & 1)
                sum = fma(weights[y][x], row.at[x], sum);
        return sum;
    }

    __device__ T finish(Triple<T> above, Triple<T> level, Triple<T> below) const
    {
        return add_row(2, below, add_row(1, level, add_row(0, above, 0)));
    }
};

template <class T_> struct MeanRule {
    using T = T_;
    using Out = T;
    using Sum = std::conditional_t<IS_FLOAT<T>, T, std::conditional_t<sizeof(T) == 4, int64_t, int32_t>>;
    MeanDivider divider;

    explicit MeanRule(const Filter &filter) : divider(mean_divider(&filter))
    {
    }

    __device__ Sum digest(const T *element, int step) const
    {
        return Sum(element[-step]) + Sum(element[0]) + Sum(element[step]);
    }

    __device__ T finish(Sum above, Sum level, Sum below) const
    {
        Sum sum = above + level + below;
        if constexpr (IS_FLOAT<T>)
            return sum / 9;
        else if constexpr (sizeof(T) == 4)
            return mean_divide(&divider, sum);
        else // the bias keeps the sum positive, and drops out of the low 16 bits
            return T(uint32_t(sum + (uint32_t(divider.bias) & INT32_MAX) + 9 * 65536) / 9);
    }
};
