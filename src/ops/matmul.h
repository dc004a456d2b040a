/* The state of a matmul step, shared by the files that prepare it and run it. */
#ifndef OPS_MATMUL_H
#define OPS_MATMUL_H

#include "ops/task.h"

enum { INPUT_A, INPUT_B, INPUT_C };

/* In the order of the key's words. */
typedef enum MatmulMethod { MATMUL_AUTO, MATMUL_TILED, MATMUL_NAIVE } MatmulMethod;

typedef struct Matmul {
    /* The problem: frames of (m x k) (k x n). A vector on the left has been swapped to the right. */
    int64_t frames, m, n, k;
    bool transposed[2];
    double alpha, beta;
    MatmulMethod asked;
    ThreadBlock block;

    /* Chosen from the whole problem. */
    ProductMethod method;
    int64_t segment; /* of k; segments start from zero and are added in float64. 0 for one chain. */

    /* Chosen from the memory. These never change the result. */
    Strips strips; /* of the result */
    int64_t depth; /* of a panel */
    int64_t panels;
    int64_t total_at, parts_at, kernel_at; /* in the task's scratch */
} Matmul;

extern const Action MATMUL_ACTION;

#endif
