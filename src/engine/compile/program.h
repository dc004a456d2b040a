/*
 * Stages that are formulas, joined into what one kernel will compute. The caller names each array by a key of its own.
 * Everything here is a pure function.
 */
#ifndef ENGINE_COMPILE_PROGRAM_H
#define ENGINE_COMPILE_PROGRAM_H

#include "engine/tile_op.h"

enum { MAX_NODES = 128, MAX_ROUNDS = 8, NO_NODE = -1 };

/* An array in memory. */
typedef struct ProgramArray {
    int key;
    const ArrayInfo *info;
    Layout result; /* of the stage that reads it, which says how it is broadcast */
} ProgramArray;

/* A value that the kernel loads, or computes. */
typedef struct ProgramNode {
    Type type;
    const Formula *formula; /* NULL if it is loaded */
    int operands[MAX_FORMULA_ARRAYS];
    int round;
    bool steady; /* it is the same in every row */

    /* Of one that is loaded. */
    int array;
    int frame_offset;
    const Edges *edges; /* with an offset */
} ProgramNode;

typedef struct Program {
    ArrayInfo shape;
    bool declined; /* it was given something that no kernel can do */
    ProgramNode nodes[MAX_NODES];
    int node_count;
    ProgramArray arrays[MAX_STRIP_ARRAYS]; /* the inputs, and then the outputs */
    int input_count, output_count;
    int outputs[MAX_STRIP_ARRAYS]; /* nodes */
    struct {
        int key, node;
    } names[MAX_NODES];
    int name_count;
} Program;

void program_start(Program *program, const ArrayInfo *shape);
/* `keys` has one for each of the stage's inputs. One that names no node is an array in memory. */
void program_add(Program *program, const Stage *stage, const int *keys, int result_key, int round);
/* The node that a key names, which is loaded if need be. */
int program_find(Program *program, int key, const ArrayInfo *info);
void program_name(Program *program, int key, int node);
/* After all stages. */
void program_store(Program *program, int node, int key, const ArrayInfo *info);

/* A column of single elements is worked on as a row. */
bool program_is_turned(const ArrayInfo *shape);
int64_t program_row_samples(const ArrayInfo *shape);
/* The array's axis for one of the kernel's, and back. */
Direction program_turn(const ArrayInfo *shape, Direction direction);
/* The node that a term of an array reads. */
int program_read(const Program *program, const ProgramNode *reader, Term term);
/* Calls `visit` for each such term, and for the array that kept edges come from. */
void program_each_read(const ProgramNode *reader, void (*visit)(void *data, const ProgramNode *reader, Term term),
                       void *data);

#endif
