/* Exact percentiles of each frame's finite values, across ranks, in a few passes that count digits. */
#ifndef OPS_RENDER_PERCENTILES_H
#define OPS_RENDER_PERCENTILES_H

#include "engine/task.h"
#include "kernels/picture.h"

/* The search in one group of frames of the task's first input. */
typedef struct Percentiles {
    double shares[2]; /* from 0 to 1, in rising order */
    int64_t frames;
    bool whole_frames;     /* each frame is counted by one rank, and the others find 0 for it */
    Search *device, *host; /* one a frame */
    int64_t (
        *places)[SOUGHT + 1]; /* for each frame, the place sought among values with each prefix, and the count of all */
    int shift;                /* of the digit being counted */
} Percentiles;

/* Whether it is less traffic to bring each frame to one rank than to add up all ranks' counts of it. */
bool percentiles_want_whole_frames(const Task *task);
int percentiles_passes(const Task *task);

/* After each of these but the last, the caller sweeps the frames with percentiles_count. They are collective. */
void percentiles_begin(Percentiles *search, const Task *task);
/* Says if another sweep is needed. */
bool percentiles_advance(Percentiles *search, const Task *task);
void percentiles_count(const Percentiles *search, const Task *task, const View *values, int64_t first_frame);

/* As numpy.quantile interpolates them. Both are 0 for a frame with no finite value. */
Range percentiles_range(const Percentiles *search, int64_t frame);

#endif
