/*
 * How a program's rows pass through a warp. A node can work on a row once the rows below it that it reads have come, so
 * it lags behind its operands, which wait in windows. Axes are the kernel's here. All are pure functions.
 */
#ifndef ENGINE_COMPILE_PIPELINE_H
#define ENGINE_COMPILE_PIPELINE_H

#include "engine/compile/program.h"

enum { MAX_WINDOWS = 2 * MAX_NODES, NO_WINDOW = -1 };

/* The arguments of a Window in cuda/jit/strip.cuh. */
typedef struct RowWindow {
    int node;
    Type type;
    const Edges *edges; /* of those that read neighbours from it, or NULL */
    int depth, up, side, widened;
} RowWindow;

typedef struct Pipeline {
    const Program *program;
    bool declined;
    int lags[MAX_NODES], halos[MAX_NODES]; /* in rows, and in samples */
    RowWindow windows[MAX_WINDOWS];
    int window_count;

    /* Of the whole kernel. */
    int reach[DIRECTIONS]; /* in pixels */
    bool wraps[DIRECTIONS], bounded[DIRECTIONS];
    int kept[DIRECTIONS];
    int halo, unroll;
    int operations, registers; /* roughly: for a cell, and of a thread */
    bool approximate;
} Pipeline;

/* Returns whether a kernel can run the program. */
bool pipeline_lay_out(Pipeline *pipeline, const Program *program);
/* Whether several rounds in it leave enough registers and useful columns. */
bool pipeline_is_roomy(const Pipeline *pipeline);

/* The window that a term is read from, or NO_WINDOW if its node's newest row serves. */
int pipeline_window(const Pipeline *pipeline, const ProgramNode *reader, Term term);
/* The age of its row there, and its distance in samples. */
int pipeline_age(const Pipeline *pipeline, const ProgramNode *reader, Term term);
int pipeline_shift(const Pipeline *pipeline, Term term);

#endif
