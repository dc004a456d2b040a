/* verify by samples: each rank works out a few of its rows again on the host, the first and last among them. */
#ifndef ENGINE_SAMPLE_H
#define ENGINE_SAMPLE_H

#include "engine/task.h"

struct Sampler {
    /* Fills in the inputs that tile->output needs. They are fetched anew, apart from the sweep. */
    void (*reach)(const Task *task, Tile *tile);
    /* `want` starts as the result. This overwrites what it checks; all views are dense host memory. */
    void (*recompute)(const Task *task, const View *inputs, const View *want);
    bool whole_rows;
};

/* A `recompute` for an input that holds the same elements in the same order. */
void sample_copy(const Task *task, const View *inputs, const View *want);

/* Both look at the arrays of the task's sweep. The first gives the host memory that the second needs. */
int64_t sample_bytes(const Task *task, const Sampler *sampler);
/* Collective. */
void sample_verify(const Task *task, const Sampler *sampler);
void sample_verify_frames(const Task *task, const Sampler *sampler, int64_t first, int64_t frames);

#endif
