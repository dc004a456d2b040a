/* A program as a kernel on the device: whether it is worth having, getting it, and running it. */
#ifndef ENGINE_COMPILE_COMPILED_H
#define ENGINE_COMPILE_COMPILED_H

#include "engine/compile/pipeline.h"

/* What is kept of a program. All zero is none. */
typedef struct Compiled {
    LoadedKernel kernel;
    ArrayInfo shape;
    ProgramArray arrays[MAX_STRIP_ARRAYS]; /* the inputs, and then the outputs */
    int input_count, array_count;
    int lag, halo, unroll;
    int64_t reach; /* in the arrays' own rows */
    bool wraps;    /* those */
} Compiled;

/*
 * Fills in all but the kernel. Returns false if no kernel can run the program, or if running it `runs` times would not
 * repay compiling it. With `roomy`, it must also suit a pass of several rounds. A pure function.
 */
bool compiled_plan(Compiled *compiled, const Program *program, double runs, bool roomy, const Context *context);
/*
 * The same, and gets the kernel: from memory, from the cache, or from the compiler on one rank of each node.
 * Collective. Returns false, on all ranks, if any has none.
 */
bool compiled_make(Compiled *compiled, const Program *program, double runs, Context *context);

/* Queues the kernel for a rectangle of the outputs. There is a view of each array, that holds what is read of it. */
void compiled_run(const Compiled *compiled, Device *device, const View *views, Rect rect, int64_t iteration);

#endif
