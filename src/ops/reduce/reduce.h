/* Reductions for other ops. */
#ifndef OPS_REDUCE_REDUCE_H
#define OPS_REDUCE_REDUCE_H

#include "ops/op.h"

/*
 * Makes the step a statistic of all of its one operand, which is set already: "sum", "mean", "min", "max", "std" or
 * "norm". NaN propagates, and the result is a scalar of the float type `type`. No key of the section is read.
 */
bool reduce_prepare_all(StepBuilder *builder, const char *statistic, Type type);

#endif
