/* The values of `generate`. They use no libm function whose last bit may differ between back ends. */
#ifndef KERNELS_PATTERN_H
#define KERNELS_PATTERN_H

#include "core/view.h"

typedef enum PatternKind {
    PATTERN_UNIFORM,
    PATTERN_NORMAL,
    PATTERN_CONSTANT,
    PATTERN_IDENTITY,
    PATTERN_RAMP,
    PATTERN_ROW,
    PATTERN_COLUMN
} PatternKind;

typedef struct Pattern {
    PatternKind kind;
    uint64_t seed;
    double value;
    int64_t modulus;       /* 0 for none */
    int64_t rows, columns; /* of the whole array */
} Pattern;

/* Word `counter` of the stream `key`: a Weyl sequence through the SplitMix64 finaliser. */
SHARED uint64_t random_bits(uint64_t key, uint64_t counter)
{
    uint64_t z = key + (counter + 1) * UINT64_C(0x9E3779B97F4A7C15);
    z = (z ^ (z >> 30)) * UINT64_C(0xBF58476D1CE4E5B9);
    z = (z ^ (z >> 27)) * UINT64_C(0x94D049BB133111EB);
    return z ^ (z >> 31);
}

/* In [0, 1). */
SHARED double random_fraction(uint64_t bits)
{
    return (double)(int64_t)(bits >> 11) * 0x1p-53;
}

/* For normal x > 0: x = m 2^e with m near 1, and log m = 2 atanh((m - 1) / (m + 1)). */
SHARED double series_log(double x)
{
    int64_t exponent = (int64_t)(double_bits(x) - double_bits(0.7071067811865476)) >> 52;
    double m = double_from_bits(double_bits(x) - ((uint64_t)exponent << 52));
    double t = (m - 1) / (m + 1), u = t * t;
    double high = fma(fma(fma(fma(1.0 / 19, u, 1.0 / 17), u, 1.0 / 15), u, 1.0 / 13), u, 1.0 / 11);
    double sum = fma(fma(fma(fma(fma(high, u, 1.0 / 9), u, 1.0 / 7), u, 1.0 / 5), u, 1.0 / 3), u, 1.0);
    return fma((double)exponent, 0.6931471805599453, 2 * t * sum);
}

/* For |x| <= pi / 2. */
SHARED double series_sin(double x)
{
    double u = -x * x;
    double high = fma(u * (1.0 / 272), fma(u, 1.0 / 342, 1.0), 1.0);
    high = fma(u * (1.0 / 110), fma(u * (1.0 / 156), fma(u * (1.0 / 210), high, 1.0), 1.0), 1.0);
    return x *
           fma(u * (1.0 / 6), fma(u * (1.0 / 20), fma(u * (1.0 / 42), fma(u * (1.0 / 72), high, 1.0), 1.0), 1.0), 1.0);
}

/* Box and Muller's transform. */
SHARED double random_normal(uint64_t bits)
{
    double radius = sqrt(-2 * series_log(1 - random_fraction(bits)));
    return radius * series_sin(3.141592653589793 * (random_fraction(random_bits(bits, 0)) - 0.5));
}

/* Element `i` of a row of the view; `frame` and `row` count from the view's start. */
SHARED double pattern_at(const Pattern *pattern, const View *view, int64_t frame, int64_t row, int64_t i)
{
    int channels = view->channels;
    int64_t sample = view->rect.column * channels + i;
    frame += view->rect.frame;
    row += view->rect.row;
    if (pattern->kind == PATTERN_UNIFORM || pattern->kind == PATTERN_NORMAL) {
        uint64_t bits = random_bits(random_bits(random_bits(random_bits(0, pattern->seed), frame), row), sample);
        if (pattern->kind == PATTERN_NORMAL)
            return random_normal(bits);
        /* Rounding 53 bits to float32 could give 1. */
        return random_fraction(view->type == TYPE_FLOAT64 ? bits : bits >> 40 << 40);
    }
    if (pattern->kind == PATTERN_RAMP) {
        int64_t index = (frame * pattern->rows + row) * pattern->columns * channels + sample;
        return (double)(pattern->modulus ? index % pattern->modulus : index);
    }
    if (pattern->kind == PATTERN_CONSTANT)
        return pattern->value;
    if (pattern->kind == PATTERN_ROW)
        return (double)row;
    int64_t column = channels == 1 ? sample : sample / channels;
    return (double)(pattern->kind == PATTERN_COLUMN ? column : row == column);
}

#endif
