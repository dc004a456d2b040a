/* What each operation of a formula computes, for the interpreters and for compiled kernels. */
#ifndef KERNELS_OPERATIONS_H
#define KERNELS_OPERATIONS_H

#include "kernels/order.h"

/* Each with its number of operands, and its value for the operands a, b and c. */
#define EACH_COMMON_OPERATION(DO)                                                                                      \
    DO(COPY, 1, a)                                                                                                     \
    DO(NEGATE, 1, -a)                                                                                                  \
    DO(SQUARE, 1, (a) * (a))                                                                                           \
    DO(ABS, 1, REAL_CALL(fabs, a))                                                                                     \
    DO(SQRT, 1, REAL_CALL(sqrt, a))                                                                                    \
    DO(LOG, 1, REAL_CALL(log, a))                                                                                      \
    DO(EXP, 1, REAL_CALL(exp, a))                                                                                      \
    DO(ISNAN, 1, a != a)                                                                                               \
    DO(NOT, 1, a == 0)                                                                                                 \
    DO(ADD, 2, a + b)                                                                                                  \
    DO(SUBTRACT, 2, a - b)                                                                                             \
    DO(MULTIPLY, 2, (a) * (b))                                                                                         \
    DO(DIVIDE, 2, a / b)                                                                                               \
    DO(LESS, 2, a < b)                                                                                                 \
    DO(LESS_OR_EQUAL, 2, a <= b)                                                                                       \
    DO(GREATER, 2, a > b)                                                                                              \
    DO(GREATER_OR_EQUAL, 2, a >= b)                                                                                    \
    DO(EQUAL, 2, a == b)                                                                                               \
    DO(UNEQUAL, 2, a != b)                                                                                             \
    DO(AND, 2, (a != 0) & (b != 0))                                                                                    \
    DO(OR, 2, (a != 0) | (b != 0))                                                                                     \
    DO(MIN, 2, REAL_LESSER(a, b))                                                                                      \
    DO(MAX, 2, -REAL_LESSER(-a, -b))                                                                                   \
    DO(CLIP, 3, REAL_LESSER(-REAL_LESSER(-a, -b), c))                                                                  \
    DO(WHERE, 3, a != 0 ? b : c)

/* The GPU's interpreter keeps these out of line. No formula can name the last, which is a stencil's. */
#define EACH_RARE_OPERATION(DO)                                                                                        \
    DO(FLOOR, 1, REAL_CALL(floor, a))                                                                                  \
    DO(CEIL, 1, REAL_CALL(ceil, a))                                                                                    \
    DO(ROUND, 1, REAL_CALL(rint, a))                                                                                   \
    DO(SIGN, 1, a != a ? a : (a > 0) - (a < 0))                                                                        \
    DO(SIN, 1, REAL_CALL(sin, a))                                                                                      \
    DO(COS, 1, REAL_CALL(cos, a))                                                                                      \
    DO(TAN, 1, REAL_CALL(tan, a))                                                                                      \
    DO(TANH, 1, REAL_CALL(tanh, a))                                                                                    \
    DO(LOG10, 1, REAL_CALL(log10, a))                                                                                  \
    DO(LOG1P, 1, REAL_CALL(log1p, a))                                                                                  \
    DO(ATAN2, 2, REAL_CALL_2(atan2, a, b))                                                                             \
    DO(HYPOT, 2, REAL_CALL_2(hypot, a, b))                                                                             \
    DO(POWER, 2, REAL_CALL_2(pow, a, b))                                                                               \
    DO(MODULO, 2, with_sign_of_divisor(REAL_CALL_2(fmod, a, b), b))                                                    \
    DO(MULTIPLY_ADD, 3, sizeof(a) == 4 ? fmaf((float)a, (float)b, (float)c) : fma((double)a, (double)b, (double)c))

#define EACH_OPERATION(DO) EACH_COMMON_OPERATION(DO) EACH_RARE_OPERATION(DO)

/* For operands of either float type. */
#define REAL_CALL(function, a) (sizeof(a) == 4 ? function##f((float)(a)) : function((double)(a)))
#define REAL_CALL_2(function, a, b)                                                                                    \
    (sizeof(a) == 4 ? function##f((float)(a), (float)(b)) : function((double)(a), (double)(b)))
#define REAL_LESSER(a, b) (sizeof(a) == 4 ? lesser_float((float)(a), (float)(b)) : lesser(a, b))

/* From C's remainder to NumPy's. */
SHARED double with_sign_of_divisor(double rest, double divisor)
{
    if (rest == 0)
        return copysign(0.0, divisor);
    return (rest < 0) != (divisor < 0) ? rest + divisor : rest;
}

#define NAME_OPERATION(name, arity, value) OPERATION_##name,
typedef enum Operation { EACH_OPERATION(NAME_OPERATION) } Operation;
#undef NAME_OPERATION

SHARED int operation_arity(Operation operation)
{
#define HAS_SECOND(name, arity, value) | (uint64_t)((arity) > 1) << OPERATION_##name
#define HAS_THIRD(name, arity, value) | (uint64_t)((arity) > 2) << OPERATION_##name
    const uint64_t seconds = 0 EACH_OPERATION(HAS_SECOND), thirds = 0 EACH_OPERATION(HAS_THIRD);
#undef HAS_SECOND
#undef HAS_THIRD
    return 1 + (int)(seconds >> operation & 1) + (int)(thirds >> operation & 1);
}

/* Whether it comes from a mathematical library, whose last bits differ from another's. */
SHARED bool operation_is_approximate(Operation operation)
{
    switch (operation) {
    case OPERATION_LOG:
    case OPERATION_EXP:
    case OPERATION_SIN:
    case OPERATION_COS:
    case OPERATION_TAN:
    case OPERATION_TANH:
    case OPERATION_LOG10:
    case OPERATION_LOG1P:
    case OPERATION_ATAN2:
    case OPERATION_HYPOT:
    case OPERATION_POWER:
        return true;
    default:
        return false;
    }
}

#endif
