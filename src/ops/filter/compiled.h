/* A small stencil as a formula, and compiled kernels that do several iterations of one. */
#ifndef OPS_FILTER_COMPILED_H
#define OPS_FILTER_COMPILED_H

#include "ops/filter/filter.h"

/* The part of the tile op. Only weights that stand in the job are known in time. */
const Formula *stencil_formula(const Stage *stage);

/* How many iterations a compiled pass would take, or 0 if the stencil is not to be compiled. A pure function. */
int stencil_plan_passes(const Task *task, FilterStep *step);
/* Gets the kernel for so many iterations, once the taps are made. Collective. */
bool stencil_compile(const Task *task, FilterStep *step, const Tap *taps, int steps);
/* Queues the kernel for the pass in progress, or returns false if there is none. */
bool stencil_run_compiled(const FilterStep *step, const TileWork *work);

#endif
