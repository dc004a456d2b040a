/* From the text of a formula to its instructions. */
#ifndef JOB_FORMULA_H
#define JOB_FORMULA_H

#include "job/section.h"
#include "kernels/formula.h"

typedef struct ParsedFormula ParsedFormula;

/* An array that a formula reads: a step's result, or a statistic of another formula. */
typedef struct FormulaArray {
    const char *name; /* of the step or the statistic */
    ParsedFormula *argument;
} FormulaArray;

/* Everything belongs to the section's arena. */
struct ParsedFormula {
    Instruction *instructions;
    int instruction_count, slot_count;
    FormulaArray arrays[MAX_FORMULA_ARRAYS]; /* in the order in which they first appear */
    int array_count;
    int first_shifted; /* the first array that is written with offsets, or -1 */
    bool uses_iteration;
};

bool formula_parse(ParsedFormula *formula, const Section *section, const char *key);
/* Whether it is one of its arrays and nothing more. */
bool formula_is_bare(const ParsedFormula *formula);

#endif
