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
    // Nine int32 values overflow, but their sum modulo 2^32 and the sum of their sixteenths give the whole.
    struct Wide {
        uint32_t wrapped;
        int32_t sixteenths;
    };
    using Sum = std::conditional_t<IS_FLOAT<T>, T, std::conditional_t<sizeof(T) == 4, Wide, int32_t>>;
    uint32_t bias;

    explicit MeanRule(const Filter &filter) : bias(filter.round_down ? 0 : 4)
    {
    }

    static __device__ Sum across(T left, T middle, T right)
    {
        if constexpr (std::is_same<Sum, Wide>::value)
            return {uint32_t(left) + uint32_t(middle) + uint32_t(right), (left >> 4) + (middle >> 4) + (right >> 4)};
        else
            return Sum(left) + Sum(middle) + Sum(right);
    }

    __device__ Sum digest(const T *element, int step) const
    {
        return across(element[-step], element[0], element[step]);
    }

    __device__ T finish(Sum above, Sum level, Sum below) const
    {
        if constexpr (IS_FLOAT<T>) {
            return (above + level + below) / 9;
        } else if constexpr (sizeof(T) == 4) {
            constexpr int32_t NINTH = UINT32_MAX / 9;
            uint32_t under = __mulhi(above.sixteenths + level.sixteenths + below.sixteenths, NINTH) - 1;
            return 16 * under + __umulhi(above.wrapped + level.wrapped + below.wrapped + bias - 144 * under, NINTH + 1);
        } else { // the offset keeps the sum positive, and drops out of the low 16 bits
            return T(uint32_t(above + level + below + bias + 9 * 65536) / 9);
        }
    }
};
