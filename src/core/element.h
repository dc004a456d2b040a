/* The six element types, and moving one element between them. A double holds any of them exactly. */
#ifndef CORE_ELEMENT_H
#define CORE_ELEMENT_H

#include "core/shared.h"

typedef enum Type { TYPE_UINT8, TYPE_UINT16, TYPE_INT16, TYPE_INT32, TYPE_FLOAT32, TYPE_FLOAT64 } Type;

#define TYPE_WORDS "uint8 uint16 int16 int32 float32 float64"

SHARED int64_t type_size(Type type)
{
    if (type == TYPE_UINT8)
        return 1;
    if (type == TYPE_UINT16 || type == TYPE_INT16)
        return 2;
    return type == TYPE_FLOAT64 ? 8 : 4;
}

SHARED bool type_is_float(Type type)
{
    return type == TYPE_FLOAT32 || type == TYPE_FLOAT64;
}

/* The narrower float type that holds every value of `type`. */
SHARED Type type_as_float(Type type)
{
    return type == TYPE_INT32 || type == TYPE_FLOAT64 ? TYPE_FLOAT64 : TYPE_FLOAT32;
}

/* The range of an integer type. */
SHARED double type_lowest(Type type)
{
    return type == TYPE_INT16 ? INT16_MIN : type == TYPE_INT32 ? INT32_MIN : 0;
}

SHARED double type_highest(Type type)
{
    return type == TYPE_UINT8    ? UINT8_MAX
           : type == TYPE_UINT16 ? UINT16_MAX
           : type == TYPE_INT16  ? INT16_MAX
                                 : INT32_MAX;
}

SHARED double element_load(const void *row, Type type, int64_t i)
{
    switch (type) {
    case TYPE_UINT8:
        return ((const uint8_t *)row)[i];
    case TYPE_UINT16:
        return ((const uint16_t *)row)[i];
    case TYPE_INT16:
        return ((const int16_t *)row)[i];
    case TYPE_INT32:
        return ((const int32_t *)row)[i];
    case TYPE_FLOAT32:
        return ((const float *)row)[i];
    default:
        return ((const double *)row)[i];
    }
}

/* Rounds half to even and saturates; NaN becomes 0. */
SHARED double element_to_integer(double value, Type type)
{
    double whole = rint(value), low = type_lowest(type), high = type_highest(type);
    return whole >= low ? (whole <= high ? whole : high) : (whole < low ? low : 0);
}

/* Returns whether the value was clipped: out of an integer type's range, or NaN. */
SHARED bool element_store(void *row, Type type, int64_t i, double value)
{
    if (type == TYPE_FLOAT64) {
        ((double *)row)[i] = value;
        return false;
    }
    if (type == TYPE_FLOAT32) {
        ((float *)row)[i] = (float)value;
        return false;
    }
    double whole = element_to_integer(value, type);
    if (type == TYPE_UINT8)
        ((uint8_t *)row)[i] = (uint8_t)(int32_t)whole;
    else if (type == TYPE_INT32)
        ((int32_t *)row)[i] = (int32_t)whole;
    else
        ((uint16_t *)row)[i] = (uint16_t)(int32_t)whole;
    return whole != rint(value);
}

/*
 * Arithmetic in either float type on values held in doubles, for code that is written once for both.
 * Rounding a double sum, product, quotient or root to float gives the float operation's own result.
 */
SHARED double real_round(Type type, double value)
{
    return type == TYPE_FLOAT32 ? (float)value : value;
}

SHARED double real_fma(Type type, double a, double b, double c)
{
    return type == TYPE_FLOAT32 ? fmaf((float)a, (float)b, (float)c) : fma(a, b, c);
}

SHARED uint64_t double_bits(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

SHARED double double_from_bits(uint64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

#endif
