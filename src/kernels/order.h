/* The order of floats that median, erode, dilate and percentiles use: -0 is below +0. */
#ifndef KERNELS_ORDER_H
#define KERNELS_ORDER_H

#include "core/element.h"

/* A NaN on either side gives NaN: one of the two choices is then NaN, and stays so with more bits set. */
SHARED double lesser(double a, double b)
{
    return double_from_bits(double_bits(a < b ? a : b) | double_bits(b < a ? b : a));
}

SHARED double greater(double a, double b)
{
    return -lesser(-a, -b);
}

SHARED float lesser_float(float a, float b)
{
    float choices[2] = {a < b ? a : b, b < a ? b : a};
    uint32_t first, second;
    memcpy(&first, &choices[0], sizeof first);
    memcpy(&second, &choices[1], sizeof second);
    first |= second;
    memcpy(&a, &first, sizeof a);
    return a;
}

SHARED float greater_float(float a, float b)
{
    return -lesser_float(-a, -b);
}

/* Unsigned integers in the same order as the values. */
SHARED uint64_t order_key(double value)
{
    uint64_t bits = double_bits(value);
    return bits >> 63 ? ~bits : bits | UINT64_C(1) << 63;
}

SHARED double order_value(uint64_t key)
{
    return double_from_bits(key >> 63 ? key & INT64_MAX : ~key);
}

/* How many of a key's top bits tell the values of a type apart. */
SHARED int order_bits(Type type)
{
    return type == TYPE_FLOAT64 ? 64 : 12 + (type == TYPE_FLOAT32 ? 23 : 8 * (int)type_size(type) - 1);
}

#endif
