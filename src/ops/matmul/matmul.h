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
    bool has_total; /* the sums gather in float64, apart from the result */

    /* On several ranks, a sweep before the panels may pack B or compute the parts. */
    bool packs, by_parts;
    Strips prepared; /* its tiles */

    /* In the task's scratch. */
    int64_t prepared_at, counter_at, total_at, parts_at, packed_a_at, kernel_at;
} Route;

/*
 * The values of k that one sweep takes. Usually that is all of them. Otherwise the sums so far wait in the spare
 * between rounds, where a checkpoint can take them.
 */
typedef struct Round {
    int64_t first, end;
    bool reads_spare, writes_spare;
} Round;

typedef enum MatmulStage { MATMUL_PANELS, MATMUL_GUARDING, MATMUL_PREPARING } MatmulStage;

typedef struct Matmul {
    /* The problem: frames of (m x k) (k x n). A vector on the left has been swapped to the right. */
    int64_t frames, m, n, k;
    bool transposed[2];
    double alpha, beta;
    MatmulMethod asked;
    ThreadBlock block;

    bool in_rounds, has_parts; /* what the spare is for, if there is one */
    Route route;
    Route fallback; /* takes the place of a split product that the guard turns down */
    const Route *taken;

    MatmulStage stage;
    Band packed_b; /* in the task's scratch */
    Rect packed_a; /* what the scratch holds of A */
    Round round;
    double round_start, first_round_seconds;

    /* The guard's progress. Its surveys, of A's rows and then of B's columns, start the task's scratch. */
    int surveying;
    Strips survey_strips[2];
} Matmul;

extern const Action MATMUL_ACTION;

/* On the device, one for each line of the factor. */
static inline LineSurvey *matmul_surveys(const Task *task, int input)
{
    return (LineSurvey *)task->scratch.data + (input == INPUT_A ? 0 : ((const Matmul *)task->state)->m);
}

/* Sets the routes' methods and segments, and says in the outcome what was chosen and why. */
void matmul_choose_methods(const Task *task, Matmul *matmul);
void matmul_choose_tiles(const Task *task, Route *route, int64_t limit);
void matmul_tell(const Task *task, ProductMethod method, const char *reason);
/* Sums of one scheme cannot be continued by another. The numbers are stored in checkpoints. */
int64_t matmul_scheme(const Route *route);

/* The depth of the first round, and so the most of a panel. */
int64_t matmul_first_round_depth(const Task *task);
/* Set the round, once the route is taken. The second is collective. */
void matmul_first_round(Task *task);
void matmul_next_round(Task *task);
/* Parts of the action. */
bool matmul_needs_rounds(const Task *task);
bool matmul_pause(const Task *task, PartialState *partial);
Band *matmul_resume(Task *task);

/*
 * The sweeps of the route that is taken. Fitting reserves one, with its scratch from `at` and its exchanges counted
 * `times` times. The functions that return one make it the task's.
 */
void matmul_panels_fit(Task *task, Route *route, int64_t at, int times);
/* The product for so much of k, without its matrices. */
Product matmul_describe(const Task *task, Rect out, int64_t depth);
const Sweep *matmul_panels_sweep(Task *task);

/* Returns the bytes of scratch that B keeps. */
int64_t matmul_packing_fit(Task *task, Route *route, int64_t limit, int64_t at, int times);
Band matmul_packed_band(const Task *task);
const Sweep *matmul_packing_sweep(Task *task);

/* Both return false if the product is to go by panels of the factors. The first gives the spare its shape. */
bool matmul_parts_shape(Task *task);
bool matmul_parts_fit(Task *task, Route *route, int64_t limit, int64_t at, int times);
const Sweep *matmul_parts_sweep(Task *task);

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
