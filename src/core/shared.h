/* What a header needs in order to be compiled as both C and CUDA. */
#ifndef CORE_SHARED_H
#define CORE_SHARED_H

#include <assert.h>
#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __CUDACC__
#define SHARED static __host__ __device__ inline
#else
#define SHARED static inline
#endif

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))

#define KIB INT64_C(1024)
#define MIB (1024 * KIB)

SHARED int64_t least(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

SHARED int64_t greatest(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

SHARED int64_t clamp(int64_t value, int64_t low, int64_t high)
{
    return least(greatest(value, low), high);
}

/* For value >= 0 and unit > 0. */
SHARED int64_t divide_up(int64_t value, int64_t unit)
{
    return (value + unit - 1) / unit;
}

SHARED int64_t round_up(int64_t value, int64_t unit)
{
    return divide_up(value, unit) * unit;
}

/* In [0, period), whatever the sign of value. */
SHARED int64_t modulo(int64_t value, int64_t period)
{
    int64_t rest = value % period;
    return rest < 0 ? rest + period : rest;
}

#endif
