// The one-dimensional halves of separable filters, in the order that filter_point.h lays down.
//
// A Line has the types T (of elements) and Sum, finish(Sum), and two ways to make one unit of outputs:
// in_tile, within shared memory, and in_chunks, from global memory a few at a time.
#pragma once

#include "filter/rules.cuh"

constexpr int CHUNK = 16;

// As element_store, without going through float64.
template <class Sum> __device__ inline void store_sum(char *row, Type type, int64_t i, Sum sum)
{
    if constexpr (sizeof(Sum) == 8)
        element_store(row, type, i, sum);
    else if (type == TYPE_FLOAT32)
        reinterpret_cast<float *>(row)[i] = sum;
    else if (type == TYPE_UINT8)
        reinterpret_cast<uint8_t *>(row)[i] = min(__float2uint_rn(sum), UINT8_MAX);
    else if (type == TYPE_UINT16)
        reinterpret_cast<uint16_t *>(row)[i] = min(__float2uint_rn(sum), UINT16_MAX);
    else
        reinterpret_cast<int16_t *>(row)[i] = min(max(__float2int_rn(sum), INT16_MIN), INT16_MAX);
}

template <class T_> struct Adding {
    using T = T_;
    using Sum = SumOf<T>;
    Averager<T> finish;

    explicit Adding(const Filter &filter) : finish(filter)
    {
    }

    static __device__ Sum neutral()
    {
        return IS_FLOAT<T> ? Sum(-0.0f) : Sum(0);
    }

    static __device__ Sum combine(Sum a, Sum b)
    {
        return a + b;
    }
};

// A unit is one block of `side` outputs: the block's own ends, combined backwards, with the next block's starts.
template <class Combiner> struct BoxLine : Combiner {
    using Sum = typename Combiner::Sum;
    using Combiner::combine;
    using Combiner::Combiner;
    using Combiner::neutral;

    static __host__ __device__ int unit(int side, bool)
    {
        return side;
    }

    // Units must start at multiples of this, counted from the start of the whole array.
    static int alignment(int side)
    {
        return side;
    }

    template <class In>
    __device__ void in_tile(int, int side, const In *__restrict__ in, int in_stride, Sum *__restrict__ out,
                            int out_stride) const
    {
        Sum sum = neutral();
#pragma unroll 5
        for (int i = side - 1; i >= 0; i--)
            out[i * out_stride] = sum = combine(sum, Sum(in[i * in_stride]));
        sum = neutral();
        in += (side - 1) * in_stride;
#pragma unroll 2
        for (int i = 1; i < side; i++) {
            sum = combine(sum, Sum(in[i * in_stride]));
            out[i * out_stride] = combine(out[i * out_stride], sum);
        }
    }

    // Sums that a thread puts aside: one for each chunk of the block.
    static __host__ __device__ int notes(int side)
    {
        return side / CHUNK + 2;
    }

    // load(values, first, from, to, pad) reads inputs, and emit(values, first, count) takes outputs. Only outputs in
    // [wanted, end) are needed. Chunks start `skew` early, so that they are stored in whole sectors. `notes` are 32
    // apart.
    template <class Load, class Emit>
    __device__ void in_chunks(int, int side, int skew, int wanted, int end, Sum *notes, Load load, Emit emit) const
    {
        Sum values[CHUNK], starts[CHUNK], sum = neutral();
        for (int chunk = (side - 1 + skew) / CHUNK;; chunk--) {
            int first = chunk * CHUNK - skew;
            notes[chunk * 32] = sum;
            if (first <= wanted)
                break;
            load(values, first, 0, side - first, neutral());
#pragma unroll
            for (int i = CHUNK - 1; i >= 0; i--)
                sum = combine(sum, values[i]);
        }
        Sum start = neutral();
        for (int first = -skew; first < end; first += CHUNK, notes += 32) {
            load(starts, side + first, -first, side - 1 - first, neutral());
            bool needed = first + CHUNK > wanted;
            if (needed) {
                load(values, first, 0, side - first, neutral());
                sum = *notes;
#pragma unroll
                for (int i = CHUNK - 1; i >= 0; i--)
                    values[i] = sum = combine(sum, values[i]);
            }
#pragma unroll
            for (int i = 0; i < CHUNK; i++) {
                values[i] = combine(values[i], start);
                start = combine(start, starts[i]);
            }
            if (needed)
                emit(values, first, min(CHUNK, end - first));
        }
    }
};

// A chain of multiply-adds for each output. A thread makes CHUNK neighbours, and so reads each input once for them all.
template <class T_> struct WeightedLine {
    using T = T_;
    using Sum = FloatOf<T>;
    const Sum *weights[2];

    explicit WeightedLine(const Filter &filter)
        : weights{static_cast<const Sum *>(filter.bells[0]), static_cast<const Sum *>(filter.bells[1])}
    {
    }

    static __host__ __device__ int unit(int, bool tiled)
    {
        return tiled ? CHUNK : 4 * CHUNK;
    }

    static int alignment(int)
    {
        return 1;
    }

    static __host__ __device__ int notes(int)
    {
        return 0;
    }

    // Adding 1.5 x 2^23 rounds a byte's sum, and leaves it in the low bits.
    __device__ T finish(Sum sum) const
    {
        if constexpr (IS_FLOAT<T>)
            return sum;
        else if constexpr (sizeof(T) == 1)
            return __float_as_int(fminf(sum, 255) + 0x1.8p23f);
        else
            return element_to_integer(sum, sizeof(T) == 4             ? TYPE_INT32
                                           : std::is_signed<T>::value ? TYPE_INT16
                                                                      : TYPE_UINT16);
    }

    // `window` holds the first CHUNK inputs. next(first, i) gives input first + CHUNK + i, in order.
    template <class Next>
    __device__ void run_chains(int axis, int side, Sum (&window)[CHUNK], Sum (&sums)[CHUNK], Next next) const
    {
#pragma unroll
        for (Sum &sum : sums)
            sum = 0;
        for (int first = 0;; first += CHUNK) {
#pragma unroll
            for (int t = 0; t < CHUNK; t++) {
                Sum weight = __ldg(weights[axis] + first + t);
#pragma unroll
                for (int i = 0; i < CHUNK; i++)
                    sums[i] = fma(weight, window[(t + i) % CHUNK], sums[i]);
                if (t % 2 == 0 && first + t + 1 == side) // sides are odd
                    return;
                window[t] = next(first, t);
            }
        }
    }

    template <class In>
    __device__ void in_tile(int axis, int side, const In *__restrict__ in, int in_stride, Sum *__restrict__ out,
                            int out_stride) const
    {
        Sum window[CHUNK], sums[CHUNK];
#pragma unroll
        for (int i = 0; i < CHUNK; i++)
            window[i] = in[i * in_stride];
        run_chains(axis, side, window, sums,
                   [&](int first, int i) { return Sum(in[(first + CHUNK + i) * in_stride]); });
#pragma unroll
        for (int i = 0; i < CHUNK; i++)
            out[i * out_stride] = sums[i];
    }

    template <class Load, class Emit>
    __device__ void in_chunks(int axis, int side, int, int, int end, Sum *, Load load, Emit emit) const
    {
        for (int at = 0; at < end; at += CHUNK) {
            Sum window[CHUNK], coming[CHUNK], sums[CHUNK];
            load(window, at, 0, CHUNK, 0);
            run_chains(axis, side, window, sums, [&](int first, int i) {
                if (i == 0)
                    load(coming, at + first + CHUNK, 0, CHUNK, 0);
                return coming[i];
            });
            emit(sums, at, min(CHUNK, end - at));
        }
    }
};
