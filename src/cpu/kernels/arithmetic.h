/* A run of additions, subtractions, multiplications and divisions of one value, which stays in registers meanwhile. */
#ifndef CPU_KERNELS_ARITHMETIC_H
#define CPU_KERNELS_ARITHMETIC_H

#include "cpu/kernels/common.h"

enum { MOST_ARITHMETIC = 6, VECTORS_AT_ONCE = 8 };

typedef struct Argument {
    const void *lanes;
    bool is_single; /* the first stands for all */
} Argument;

typedef struct Arithmetic {
    Argument start;
    struct {
        Operation operation;
        bool comes_first; /* the argument is on the left */
        Argument argument;
    } steps[MOST_ARITHMETIC];
    int count;
} Arithmetic;

typedef float Floats __attribute__((vector_size(__BIGGEST_ALIGNMENT__), aligned(sizeof(float))));
typedef double Doubles __attribute__((vector_size(__BIGGEST_ALIGNMENT__), aligned(sizeof(double))));

/* NOLINTBEGIN(bugprone-macro-parentheses,bugprone-sizeof-expression): the arguments are types and operators. */
#define EACH_UNIT(COUNT) _Pragma("GCC unroll 8") for (int j = 0; j < (COUNT); j++)

#define APPLY(COUNT, operator)                                                                                         \
    if (argument.is_single)                                                                                            \
        EACH_UNIT(COUNT) values[j] = values[j] operator single;                                                        \
    else                                                                                                               \
        EACH_UNIT(COUNT) values[j] = values[j] operator units[j];

#define APPLY_FROM_LEFT(COUNT, operator)                                                                               \
    if (argument.is_single)                                                                                            \
        EACH_UNIT(COUNT) values[j] = single operator values[j];                                                        \
    else                                                                                                               \
        EACH_UNIT(COUNT) values[j] = units[j] operator values[j];

/* Does COUNT units at a time from lane `at` on, and returns where less than that is left. */
#define DEFINE_UNITS(name, Real, Unit, COUNT)                                                                          \
    INLINE int64_t name(const Arithmetic *run, Real *out, int64_t at, int64_t count)                                   \
    {                                                                                                                  \
        for (const int64_t lanes = COUNT * (int64_t)(sizeof(Unit) / sizeof(Real)); at + lanes <= count; at += lanes) { \
            const Real *start = run->start.lanes;                                                                      \
            Unit values[COUNT];                                                                                        \
            EACH_UNIT(COUNT) values[j] = run->start.is_single ? *start - (Unit){0} : ((const Unit *)(start + at))[j];  \
            for (int n = 0; n < run->count; n++) {                                                                     \
                Argument argument = run->steps[n].argument;                                                            \
                Operation operation = run->steps[n].operation;                                                         \
                const Real single = *(const Real *)argument.lanes;                                                     \
                const Unit *units = (const Unit *)((const Real *)argument.lanes + at);                                 \
                if (operation == OPERATION_ADD) {                                                                      \
                    APPLY(COUNT, +)                                                                                    \
                } else if (operation == OPERATION_MULTIPLY) {                                                          \
                    APPLY(COUNT, *)                                                                                    \
                } else if (operation == OPERATION_SUBTRACT && run->steps[n].comes_first) {                             \
                    APPLY_FROM_LEFT(COUNT, -)                                                                          \
                } else if (operation == OPERATION_SUBTRACT) {                                                          \
                    APPLY(COUNT, -)                                                                                    \
                } else if (run->steps[n].comes_first) {                                                                \
                    APPLY_FROM_LEFT(COUNT, /)                                                                          \
                } else {                                                                                               \
                    APPLY(COUNT, /)                                                                                    \
                }                                                                                                      \
            }                                                                                                          \
            EACH_UNIT(COUNT)((Unit *)(out + at))[j] = values[j];                                                       \
        }                                                                                                              \
        return at;                                                                                                     \
    }

#define DEFINE_ARITHMETIC(name, Real, Vector)                                                                          \
    DEFINE_UNITS(name##_by_blocks, Real, Vector, VECTORS_AT_ONCE)                                                      \
    DEFINE_UNITS(name##_by_vectors, Real, Vector, 1)                                                                   \
    DEFINE_UNITS(name##_by_lanes, Real, Real, 1)                                                                       \
    static inline void name(const Arithmetic *run, void *out, int64_t count)                                           \
    {                                                                                                                  \
        name##_by_lanes(run, out, name##_by_vectors(run, out, name##_by_blocks(run, out, 0, count), count), count);    \
    }

DEFINE_ARITHMETIC(arithmetic_on_floats, float, Floats)
DEFINE_ARITHMETIC(arithmetic_on_doubles, double, Doubles)
/* NOLINTEND(bugprone-macro-parentheses,bugprone-sizeof-expression) */

#endif
