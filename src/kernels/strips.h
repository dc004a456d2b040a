/* What a compiled kernel is given. Each warp walks down a strip of the result, and each thread holds a run of a row. */
#ifndef KERNELS_STRIPS_H
#define KERNELS_STRIPS_H

#include "kernels/boundary.h"

enum { RUN_SAMPLES = 4, WARP_THREADS = 32, STRIP_SAMPLES = RUN_SAMPLES * WARP_THREADS, STRIPS_IN_BLOCK = 2 };
enum { MAX_STRIP_ARRAYS = 24 };
/* A row that ends within a run can slow the strips at its ends, so the first and the last two are cut in halves. */
enum { HALVED_STRIPS = 3 };

/* In the result's pixels, whatever the array's own shape. It may run past the ends, where the array repeats. */
typedef struct StripArray {
    char *data;
    int64_t frame_stride; /* in bytes, as is the pitch */
    int32_t pitch;
    int32_t first[DIRECTIONS], count[DIRECTIONS];
} StripArray;

typedef struct StripLaunch {
    void *kernel;                                 /* the back end's */
    int32_t lengths[DIRECTIONS];                  /* of the whole result */
    int32_t first[DIRECTIONS], count[DIRECTIONS]; /* of the part to compute */
    int32_t height, across, down;                 /* of a strip, and how many there are in a frame */
    int32_t halves;                               /* HALVED_STRIPS, or 0 */
    int64_t iteration;                            /* of the first round */
    StripArray arrays[MAX_STRIP_ARRAYS];          /* the inputs, and then the outputs */
} StripLaunch;

SHARED int64_t strip_blocks(const StripLaunch *launch)
{
    return divide_up(((int64_t)launch->across + launch->halves) * launch->down * launch->count[ALONG_FRAMES],
                     STRIPS_IN_BLOCK);
}

#endif
