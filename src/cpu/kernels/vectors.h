/* The widest vectors of the instruction set, for sums that must stay in registers. */
#ifndef CPU_KERNELS_VECTORS_H
#define CPU_KERNELS_VECTORS_H

#include "cpu/kernels/common.h"

#if defined(__AVX512F__)
#include <immintrin.h>
enum { VECTOR_BYTES = 64 };
#define INTRINSIC(name) _mm512_##name
#elif defined(__AVX2__)
#include <immintrin.h>
enum { VECTOR_BYTES = 32 };
#define INTRINSIC(name) _mm256_##name
#else
enum { VECTOR_BYTES = 16 };
#endif

typedef float Vector_float __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(float)), may_alias));
typedef double Vector_double __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(double)), may_alias));

INLINE Vector_float multiply_add_float(float a, Vector_float b, Vector_float c)
{
#ifdef INTRINSIC
    return INTRINSIC(fmadd_ps)(a - (Vector_float){0}, b, c);
#else
    for (size_t i = 0; i < VECTOR_BYTES / sizeof a; i++)
        c[i] = fmaf(a, b[i], c[i]);
    return c;
#endif
}

INLINE Vector_double multiply_add_double(double a, Vector_double b, Vector_double c)
{
#ifdef INTRINSIC
    return INTRINSIC(fmadd_pd)(a - (Vector_double){0}, b, c);
#else
    for (size_t i = 0; i < VECTOR_BYTES / sizeof a; i++)
        c[i] = fma(a, b[i], c[i]);
    return c;
#endif
}

#endif
