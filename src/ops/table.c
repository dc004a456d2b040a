/* Every op, in the order in which help lists them. */
#include "ops/op.h"

extern const Op OP_GENERATE, OP_COPY, OP_TRANSPOSE, OP_JOIN, OP_RESIZE, OP_MATMUL, OP_STENCIL, OP_MEAN, OP_GAUSSIAN,
    OP_SOBEL, OP_LAPLACE, OP_MEDIAN, OP_PERCENTILE, OP_ERODE, OP_DILATE, OP_EVAL, OP_REDUCE, OP_RENDER, OP_COMPARE;

const Op *const OPS[] = {&OP_GENERATE, &OP_COPY,    &OP_TRANSPOSE,  &OP_JOIN,     &OP_RESIZE,
                         &OP_MATMUL,   &OP_STENCIL, &OP_MEAN,       &OP_GAUSSIAN, &OP_SOBEL,
                         &OP_LAPLACE,  &OP_MEDIAN,  &OP_PERCENTILE, &OP_ERODE,    &OP_DILATE,
                         &OP_EVAL,     &OP_REDUCE,  &OP_RENDER,     &OP_COMPARE};
const int OP_COUNT = COUNT_OF(OPS);

const Key STEP_KEYS[] = {
    {"op", "OP", NULL, "what the step does; a step with a formula needs none", false},
    {"output", "FILE, ...", NULL,
     "where to write the result: .h5, .nc, .npy, .tif, .fits, .png or .jpg, or file.h5:/dataset", false},
    {"compress", "0..9", NULL, "deflate the outputs this hard; by default only PNG, and quickly", false},
    {"quality", "1..100", "90", "of a JPEG output", false},
    {"every", "N", NULL, "in a loop: write rounds N, 2N and so on as a stack, and not only the last", false},
    {"dtype", TYPE_WORDS, NULL, "the result's type", false},
    {0},
};
