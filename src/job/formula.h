/* From the text of a formula to its instructions. */
#ifndef JOB_FORMULA_H
#define JOB_FORMULA_H

#include "job/section.h"
#include "kernels/formula.h"

enum { MAX_FORMULA_DEPTH = 200 };

/* Everything belongs to the section's arena. */
typedef struct Formula {
    Instruction *instructions;
    int instruction_count, slot_count;
    const char *names[MAX_FORMULA_ARRAYS]; /* of its arrays, in the order in which they first appear */
    int name_count;
} Formula;

bool formula_parse(Formula *formula, const Section *section, const char *key);

#endif
