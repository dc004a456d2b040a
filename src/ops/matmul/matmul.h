/* The state of a matmul step, shared by the files that prepare it, run it and check it. */
#ifndef OPS_MATMUL_MATMUL_H
#define OPS_MATMUL_MATMUL_H

#include "ops/op.h"

enum { INPUT_A, INPUT_B, INPUT_C };

typedef enum MatmulMethod { MATMUL_AUTO, MATMUL_TILED, MATMUL_TENSOR, MATMUL_NAIVE, MATMUL_BLAS } MatmulMethod;

/* One way of running the product. */
typedef struct Route {
    /* Chosen from the whole problem. */
    ProductMethod method;
    int64_t segment; /* of k; segments start from zero and are added in float64. 0 for one chain. */

    /* Chosen from the memory. These never change the result. */
    Strips strips; /* of the result */
    int64_t depth; /* of a panel */
    int64_t panels;
    bool has_total;                                    /* the sums gather in float64, apart from the result */
    int64_t counter_at, total_at, parts_at, kernel_at; /* in the task's scratch */
} Route;

/*
 * The values of k that one sweep takes. Without a spare that is all of them. With one, the sums so far wait there
 * between rounds, where a checkpoint can take them.
 */
typedef struct Round {
    int64_t first, end;
    bool reads_spare, writes_spare;
} Round;

typedef struct Matmul {
    /* The problem: frames of (m x k) (k x n). A vector on the left has been swapped to the right. */
    int64_t frames, m, n, k;
    bool transposed[2];
    double alpha, beta;
    MatmulMethod asked;
    ThreadBlock block;

    Route route;
    Route fallback; /* takes the place of a split product that the guard turns down */
    const Route *taken;

    Round round;
    double round_start, first_round_seconds;

    /* The guard's progress. Its surveys, of A's rows and then of B's columns, start the task's scratch. */
    int surveying;
    Strips survey_strips[2];
} Matmul;

extern const Action MATMUL_ACTION;

/* Sets the routes' methods and segments, and says in the outcome what was chosen and why. */
void matmul_choose_methods(const Task *task, Matmul *matmul);
void matmul_choose_tiles(const Task *task, Route *route, int64_t limit);
void matmul_tell(const Task *task, ProductMethod method, const char *reason);

/* The depth of the first round, and so the most of a panel. */
int64_t matmul_first_round_depth(const Task *task);
/* Set the round, once the route is taken. The second is collective. */
void matmul_first_round(Task *task);
void matmul_next_round(Task *task);
/* Parts of the action. */
bool matmul_needs_spare(const Task *task);
bool matmul_pause(const Task *task, PartialState *partial);
Band *matmul_resume(Task *task);

/* Reserves the guard's sweeps and host memory, and returns its bytes of scratch. */
int64_t matmul_guard_fit(Task *task, int64_t limit);
/* Collective. Advancing says if more remains; at the end, `taken` is set. */
void matmul_guard_begin(Task *task);
bool matmul_guard_advance(Task *task);
/* Why the split product could break its error bound on lines of `k` values like these, or NULL if it cannot. */
const char *matmul_guard_objection(const LineSurvey *a, int64_t m, const LineSurvey *b, int64_t n, int64_t k);

int64_t matmul_verify_bytes(const Task *task);
void matmul_verify(Task *task);

#endif
