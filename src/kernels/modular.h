/* The modular product multiplies whole numbers modulo several coprime bytes. Its sums are exact. */
#ifndef KERNELS_MODULAR_H
#define KERNELS_MODULAR_H

#include "kernels/product.h"

__extension__ typedef __int128 ExactSum;

/* A sum that is not finished is kept as float64 limbs, each a whole number of so many bits. The last has the sign. */
enum { MOST_MODULI = 16, LIMBS = 3, LIMB_BITS = 43 };

static inline int modulus_at(int index)
{
    static const int MODULI[MOST_MODULI] = {256, 255, 253, 251, 247, 241, 239, 233,
                                            229, 227, 223, 217, 211, 199, 197, 193};
    return MODULI[index];
}

/*
 * So many moduli tell apart the sums that are under half their product, and this leaves some room. No sum is larger
 * than the product of its two lines' 2-norms, so this is also the most that a line's squares may add up to.
 */
static inline double moduli_capacity(int count)
{
    double capacity = 0.49;
    for (int i = 0; i < count; i++)
        capacity *= modulus_at(i);
    return capacity;
}

SHARED double exact_limb(ExactSum sum, int limb)
{
    int64_t bits = (int64_t)(sum >> limb * LIMB_BITS);
    return (double)(limb + 1 < LIMBS ? bits & ((INT64_C(1) << LIMB_BITS) - 1) : bits);
}

SHARED ExactSum exact_from_limb(double value, int limb)
{
    return (ExactSum)(int64_t)value * ((ExactSum)1 << limb * LIMB_BITS);
}

SHARED int64_t modular_whole(double value, const LineProfile *line)
{
    return line->kind == LINE_PLAIN ? llrint(ldexp(value, -line->shift)) : 0;
}

SHARED double modular_value(ExactSum sum, const LineProfile *a, const LineProfile *b)
{
    return a->kind == LINE_NAN || b->kind == LINE_NAN ? NAN : ldexp((double)sum, a->shift + b->shift);
}

/* Takes one element's exact sum over a panel. */
SHARED void modular_store(const Product *p, int64_t batch, int64_t row, int64_t column, ExactSum sum)
{
    for (int limb = 0; limb < LIMBS && p->resume; limb++)
        sum += exact_from_limb(matrix_at(&p->limbs, TYPE_FLOAT64, LIMBS * batch + limb, row, column), limb);
    for (int limb = 0; limb < LIMBS && !p->finish; limb++)
        element_store(p->limbs.data + (LIMBS * batch + limb) * p->limbs.batch_stride + row * p->limbs.pitch,
                      TYPE_FLOAT64, column, exact_limb(sum, limb));
    if (!p->finish)
        return;
    double value = modular_value(sum, matrix_line(&p->a, batch, row), matrix_line(&p->b, batch, column));
    element_store(p->sum.data + batch * p->sum.batch_stride + row * p->sum.pitch, TYPE_FLOAT64, column, value + 0.0);
}

/* What the residues come to. */
SHARED void modular_point(const Product *p, int64_t batch, int64_t row, int64_t column)
{
    const LineProfile *a = matrix_line(&p->a, batch, row), *b = matrix_line(&p->b, batch, column);
    ExactSum sum = 0;
    for (int64_t k = 0; k < p->k; k++)
        sum += (ExactSum)modular_whole(matrix_at(&p->a, TYPE_FLOAT64, batch, row, k), a) *
               modular_whole(matrix_at(&p->b, TYPE_FLOAT64, batch, k, column), b);
    modular_store(p, batch, row, column, sum);
}

#endif
