// The arithmetic of the 3 x 3 filters, in the order that filter_point.h lays down.
#pragma once

#include "filter/filter.cuh"
#include "filter/order.cuh"

template <class T> struct Triple {
    T at[3];
};

// Bit 3 y + x stands for the weight at y, x.
constexpr int FULL_MASK = 0777, ARMS_MASK = 0252, CENTRE_MASK = 0020;

inline int stencil_mask(const Filter &filter)
{
    int mask = 0;
    for (int i = 0; i < 9; i++)
        mask |= (filter.weights[i] != 0) << i;
    return mask;
}

// The weights in USED are not zero, those in TESTED may be, and the rest are.
template <class T_, int USED, int TESTED> struct StencilRule {
    using T = T_;
    using Out = T;
    using Lane = T;
    static constexpr bool ADDS_SOURCE = false;
    T weights[3][3];

    explicit StencilRule(const Filter &filter)
    {
        for (int i = 0; i < 9; i++)
            weights[i / 3][i % 3] = T(filter.weights[i]);
    }

    __device__ Triple<T> digest(const T *element, int step) const
    {
        return {{element[-step], element[0], element[step]}};
    }

    __device__ T add_row(int y, Triple<T> row, T sum) const
    {
#pragma unroll
        for (int x = 0; x < 3; x++)
            if (TESTED >> (3 * y + x) & 1 ? weights[y][x] != 0 : USED >> (3 * y + x) & 1)
                sum = fma(weights[y][x], row.at[x], sum);
        return sum;
    }

    __device__ T close(T sum) const
    {
        return sum;
    }

    __device__ T finish(Triple<T> above, Triple<T> level, Triple<T> below, bool) const
    {
        return add_row(2, below, add_row(1, level, add_row(0, above, 0)));
    }
};

// Calls `body` with the most specific StencilRule for the filter.
template <class Body> void with_stencil_rule(const Filter &filter, Body body)
{
    with_float_type(filter.input.type, [&](auto element) {
        using T = decltype(element);
        if (stencil_mask(filter) == FULL_MASK)
            body(StencilRule<T, FULL_MASK, 0>(filter));
        else if ((stencil_mask(filter) & ~CENTRE_MASK) == ARMS_MASK)
            body(StencilRule<T, ARMS_MASK, CENTRE_MASK>(filter));
        else
            body(StencilRule<T, 0, FULL_MASK>(filter));
    });
}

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
    Averager<T> average;

    explicit MeanRule(const Filter &filter) : bias(filter.round_down ? 0 : 4), average(filter)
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

    __device__ T finish(Sum above, Sum level, Sum below, bool) const
    {
        if constexpr (IS_FLOAT<T>) {
            return average(above + level + below);
        } else if constexpr (sizeof(T) == 4) {
            constexpr int32_t NINTH = UINT32_MAX / 9;
            uint32_t under = __mulhi(above.sixteenths + level.sixteenths + below.sixteenths, NINTH) - 1;
            return 16 * under + __umulhi(above.wrapped + level.wrapped + below.wrapped + bias - 144 * under, NINTH + 1);
        } else { // the offset keeps the sum positive, and drops out of the low 16 bits
            return T(uint32_t(above + level + below + bias + 9 * 65536) / 9);
        }
    }
};

template <class T_> struct SobelRule {
    using T = T_;
    using Out = T;

    __device__ Triple<T> digest(const T *element, int step) const
    {
        return {{element[-step], element[0], element[step]}};
    }

    __device__ T finish(Triple<T> above, Triple<T> level, Triple<T> below, bool) const
    {
        auto side = [](T first, T middle, T last) { return fma(T(2), middle, first + last); };
        return gradient_length(
            side(above.at[2], level.at[2], below.at[2]) - side(above.at[0], level.at[0], below.at[0]),
            side(below.at[0], below.at[1], below.at[2]) - side(above.at[0], above.at[1], above.at[2]));
    }
};

// The least or the greatest. It is also the Combiner of a BoxLine.
template <class T_> struct Choosing {
    using T = T_;
    using Out = T;
    using Sum = Ordered<T>;
    bool greatest;
    Sum farthest;

    explicit Choosing(const Filter &filter) : greatest(filter.kind == FILTER_DILATE)
    {
        if constexpr (IS_FLOAT<T>)
            farthest = greatest ? -INFINITY : INFINITY;
        else
            farthest = greatest ? INT32_MIN : INT32_MAX;
    }

    __device__ Sum neutral() const
    {
        return farthest;
    }

    __device__ Sum combine(Sum a, Sum b) const
    {
        return greatest ? upper(a, b) : lower(a, b);
    }

    __device__ T finish(Sum value) const
    {
        return value;
    }

    __device__ Sum digest(const T *element, int step) const
    {
        return combine(combine(element[-step], element[0]), element[step]);
    }

    __device__ T finish(Sum above, Sum level, Sum below, bool) const
    {
        return combine(combine(above, level), below);
    }
};
