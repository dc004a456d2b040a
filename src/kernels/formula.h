/* A formula as a list of instructions, and the values that their terms stand for. */
#ifndef KERNELS_FORMULA_H
#define KERNELS_FORMULA_H

#include "core/view.h"
#include "kernels/boundary.h"
#include "kernels/broadcast_view.h"
#include "kernels/operations.h"

/* Taking the hungriest operand first, MAX_INSTRUCTIONS never need more slots than this. */
enum { MAX_FORMULA_ARRAYS = 16, MAX_INSTRUCTIONS = 4096, MAX_SLOTS = 16, MAX_OFFSET = INT16_MAX };

typedef enum TermKind { TERM_NUMBER, TERM_ARRAY, TERM_SLOT, TERM_NEIGHBOUR, TERM_POSITION, TERM_ITERATION } TermKind;

typedef struct Term {
    TermKind kind;
    int index; /* of the array or the slot, or the Direction of a position */
    union {
        double number;
        struct {
            int16_t along[DIRECTIONS];
            int16_t written; /* how many the formula gives, which are the last ones until the array is known */
        } offsets;
    };
} Term;

typedef struct Instruction {
    Operation operation;
    int slot; /* takes the value. The last instruction's is the result. */
    Term terms[3];
} Instruction;

/* What neighbours are beyond the result's edges. Arrays are broadcast first. */
typedef struct Edges {
    Boundary boundaries[DIRECTIONS];
    double fill;
    /* Under `keep`, so many cells at the start and at the end of an axis take the value of the array `kept`. */
    int kept_first[DIRECTIONS], kept_last[DIRECTIONS], kept;
} Edges;

typedef struct Formula {
    const Instruction *instructions;
    int instruction_count, slot_count;
    Edges edges;
    bool plain; /* it has only the common operations, on numbers and on the arrays' own elements */
} Formula;

typedef struct Evaluation {
    Formula formula; /* its instructions are on the device */
    /* Each starts at the element under the output's first, and has the neighbours around that. */
    BroadcastView arrays[MAX_FORMULA_ARRAYS];
    /* A bit for each array whose neighbours lie in place past the ends of an axis that wraps. */
    unsigned runs_past[DIRECTIONS];
    int64_t lengths[DIRECTIONS]; /* of the whole result */
    int64_t iteration;
    int alpha_from; /* the array whose last channel is the result's, or -1 */
    View output;    /* its type is the one that the work is done in */
} Evaluation;

/* In the functions below, places count from the output view's start. */

SHARED int64_t evaluation_position(const Evaluation *evaluation, int direction, int64_t at)
{
    const Rect *rect = &evaluation->output.rect;
    return at + (direction == ALONG_FRAMES ? rect->frame : direction == ALONG_ROWS ? rect->row : rect->column);
}

/* Moves a place to the term's neighbour along one axis. Returns false if that is the fill value. */
SHARED bool evaluation_shift(const Evaluation *evaluation, Term term, int direction, int64_t *at)
{
    int64_t start = evaluation_position(evaluation, direction, 0), there = start + *at + term.offsets.along[direction];
    bool in_place = evaluation->runs_past[direction] >> term.index & 1;
    if (!in_place)
        there = boundary_index(evaluation->formula.edges.boundaries[direction], there, evaluation->lengths[direction]);
    *at = there - start;
    return in_place || there >= 0;
}

/* Of any term but a slot, before it is rounded to the output's type. */
SHARED double evaluation_term(const Evaluation *evaluation, Term term, int64_t frame, int64_t row, int64_t column,
                              int channel)
{
    if (term.kind == TERM_NUMBER)
        return term.number;
    if (term.kind == TERM_ITERATION)
        return (double)evaluation->iteration;
    if (term.kind == TERM_POSITION) {
        int64_t at = term.index == ALONG_FRAMES ? frame : term.index == ALONG_ROWS ? row : column;
        return (double)evaluation_position(evaluation, term.index, at);
    }
    if (term.kind == TERM_NEIGHBOUR && !(evaluation_shift(evaluation, term, ALONG_FRAMES, &frame) &&
                                         evaluation_shift(evaluation, term, ALONG_ROWS, &row) &&
                                         evaluation_shift(evaluation, term, ALONG_COLUMNS, &column)))
        return evaluation->formula.edges.fill;
    return broadcast_at(&evaluation->arrays[term.index], frame, row, column, channel);
}

SHARED bool evaluation_keeps(const Evaluation *evaluation, int direction, int64_t at)
{
    const Edges *edges = &evaluation->formula.edges;
    int64_t position = evaluation_position(evaluation, direction, at);
    return position < edges->kept_first[direction] ||
           position >= evaluation->lengths[direction] - edges->kept_last[direction];
}

/* The array that an element is copied from and not computed, being alpha or a kept edge, or else -1. */
SHARED int evaluation_copies(const Evaluation *evaluation, int64_t frame, int64_t row, int64_t column, int channel)
{
    if (evaluation->alpha_from >= 0 && channel == evaluation->output.channels - 1)
        return evaluation->alpha_from;
    return evaluation_keeps(evaluation, ALONG_FRAMES, frame) || evaluation_keeps(evaluation, ALONG_ROWS, row) ||
                   evaluation_keeps(evaluation, ALONG_COLUMNS, column)
               ? evaluation->formula.edges.kept
               : -1;
}

#endif
