#ifndef OPS_EVAL_EVAL_H
#define OPS_EVAL_EVAL_H

#include "ops/op.h"

/* Fills in the builder for the formula that the key holds. Its statistics become inner tasks. */
bool eval_prepare(StepBuilder *builder, const char *key);

#endif
