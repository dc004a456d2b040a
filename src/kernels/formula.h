/* A formula as a list of instructions, and what each one computes. */
#ifndef KERNELS_FORMULA_H
#define KERNELS_FORMULA_H

#include "core/view.h"
#include "kernels/broadcast_view.h"
#include "kernels/order.h"

/* Taking the hungriest operand first, MAX_INSTRUCTIONS never need more slots than this. */
enum { MAX_FORMULA_ARRAYS = 16, MAX_INSTRUCTIONS = 4096, MAX_SLOTS = 16 };

/* Each with its number of operands, and its value for the operands a, b and c. */
#define EACH_OPERATION(DO)                                                                                             \
    DO(COPY, 1, a)                                                                                                     \
    DO(NEGATE, 1, -a)                                                                                                  \
    DO(ABS, 1, REAL_CALL(fabs, a))                                                                                     \
    DO(SQRT, 1, REAL_CALL(sqrt, a))                                                                                    \
    DO(LOG, 1, REAL_CALL(log, a))                                                                                      \
    DO(EXP, 1, REAL_CALL(exp, a))                                                                                      \
    DO(ISNAN, 1, a != a)                                                                                               \
    DO(ADD, 2, a + b)                                                                                                  \
    DO(SUBTRACT, 2, a - b)                                                                                             \
    DO(MULTIPLY, 2, (a) * (b))                                                                                         \
    DO(DIVIDE, 2, a / b)                                                                                               \
    DO(LESS, 2, a < b)                                                                                                 \
    DO(LESS_OR_EQUAL, 2, a <= b)                                                                                       \
    DO(GREATER, 2, a > b)                                                                                              \
    DO(GREATER_OR_EQUAL, 2, a >= b)                                                                                    \
    DO(EQUAL, 2, a == b)                                                                                               \
    DO(UNEQUAL, 2, a != b)                                                                                             \
    DO(MIN, 2, REAL_LESSER(a, b))                                                                                      \
    DO(MAX, 2, -REAL_LESSER(-a, -b))                                                                                   \
    DO(CLIP, 3, REAL_LESSER(-REAL_LESSER(-a, -b), c))                                                                  \
    DO(WHERE, 3, a != 0 ? b : c)

/* For operands of either float type. */
#define REAL_CALL(function, a) (sizeof(a) == 4 ? function##f((float)(a)) : function((double)(a)))
#define REAL_LESSER(a, b) (sizeof(a) == 4 ? lesser_float((float)(a), (float)(b)) : lesser(a, b))

#define NAME_OPERATION(name, arity, value) OPERATION_##name,
typedef enum Operation { EACH_OPERATION(NAME_OPERATION) } Operation;
#undef NAME_OPERATION

SHARED int operation_arity(Operation operation)
{
#define PACK_ARITY(name, arity, value) | UINT64_C(arity) << 2 * OPERATION_##name
    const uint64_t two_bits_each = 0 EACH_OPERATION(PACK_ARITY);
#undef PACK_ARITY
    return (int)(two_bits_each >> 2 * operation) & 3;
}

typedef enum TermKind { TERM_NUMBER, TERM_ARRAY, TERM_SLOT } TermKind;

typedef struct Term {
    TermKind kind;
    int index; /* of the array or the slot */
    double number;
} Term;

typedef struct Instruction {
    Operation operation;
    int slot; /* takes the value. The last instruction's is the result. */
    Term terms[3];
} Instruction;

typedef struct Evaluation {
    const Instruction *instructions; /* on the device */
    int instruction_count, slot_count;
    BroadcastView arrays[MAX_FORMULA_ARRAYS];
    int alpha_from; /* the array whose last channel is the result's, or -1 */
    View output;    /* its type is the one that the work is done in */
} Evaluation;

#endif
