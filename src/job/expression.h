/* The syntax of formulas: from text to a tree. */
#ifndef JOB_EXPRESSION_H
#define JOB_EXPRESSION_H

#include "job/section.h"
#include "kernels/formula.h"

enum { MAX_FORMULA_DEPTH = 200, MAX_REDUCTIONS = 64 };

/* A term, or an operation on other nodes. */
typedef struct Expression {
    Term term;                         /* an array's has no index yet */
    const char *name;                  /* of an array's step, or of a statistic */
    const struct Expression *argument; /* of a statistic */
    const char *text;                  /* where the statistic is written */
    size_t length;

    Operation operation;
    const struct Expression *operands[3];
    int operations; /* in the tree, without those in statistics; 0 for a term */
    int slots;      /* that working it out takes; 0 for a term */
} Expression;

/* In the section's arena. NULL on failure. */
const Expression *expression_parse(const Section *section, const char *key);
/* How many of a node's operands are worked out before this one: the hungriest goes first. */
int expression_turn(const Expression *node, int operand);

#endif
