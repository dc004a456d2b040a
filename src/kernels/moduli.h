/* The modular product multiplies whole numbers modulo several coprime bytes. Its sums are exact. */
#ifndef KERNELS_MODULI_H
#define KERNELS_MODULI_H

#include "core/shared.h"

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

#endif
