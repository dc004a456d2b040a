/* What the guard makes of the profiles of two factors. These are pure functions. */
#ifndef OPS_MATMUL_VERDICT_H
#define OPS_MATMUL_VERDICT_H

#include "ops/matmul/matmul.h"

/* With fewer, values that are rounded would leave more error than a chain of float64 sums. */
enum { USUAL_MODULI = 14 };

Allowance verdict_allowance(const Matmul *matmul);

/* Why the route cannot take these factors whatever their sums are, or NULL. */
const char *verdict_objection(const Matmul *matmul, const FactorProfile factors[2]);
/* Whether the lines alone show that every sum is safe. */
bool verdict_is_sure(const Matmul *matmul, const FactorProfile factors[2]);
/* A guess at whether few lines would be marked. A wrong one costs only time. */
bool verdict_is_hopeful(const Matmul *matmul, const FactorProfile factors[2]);
/* From profiles for USUAL_MODULI: the fewest that are exact, sure or hopeful, or 0 if none are. */
int verdict_moduli(const Matmul *matmul, const FactorProfile factors[2]);

#endif
