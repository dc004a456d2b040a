/* The keys of [repeat]. */
#ifndef OPS_LOOP_REPEAT_H
#define OPS_LOOP_REPEAT_H

#include "ops/op.h"

/* It is in no table of ops, since its header names it. Its builder's task has a Loop as its state already. */
extern const Op OP_REPEAT;

#endif
