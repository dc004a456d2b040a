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
    int moduli;      /* the most that there can be, until the guard has chosen */

    /* Chosen from the memory. These never change the result. */
    Strips strips; /* of the result */
    int64_t depth; /* of a panel */
    int64_t panels;
    bool has_total; /* the sums gather in float64, apart from the result */

    /* On several ranks, a sweep before the panels may pack B or compute the parts. */
    bool packs, by_parts;
    Strips prepared; /* its tiles */

    /* In the task's scratch. */
    int64_t prepared_at, counter_at, total_at, limbs_at, parts_at, packed_a_at, kernel_at;
} Route;

/*
 * The values of k that one sweep takes. Usually that is all of them. Otherwise the sums so far wait in the spare
 * between rounds, where a checkpoint can take them.
 */
typedef struct Round {
    int64_t first, end;
    bool reads_spare, writes_spare;
} Round;

typedef enum MatmulStage { MATMUL_PANELS, MATMUL_GUARDING, MATMUL_PREPARING, MATMUL_REPAIRING } MatmulStage;

/* What a split or modular product keeps of its factors' lines. Arrays of two are for A's rows and B's columns. */
typedef struct Guard {
    /* At the start of the task's scratch. Each holds A's lines and then B's. */
    int64_t surveys_at, sums_at, factors_at, marks_at, profiles_at, numbers_at;

    Strips strips[2];
    int surveying;
    bool second_pass;

    bool checks;  /* the lines alone do not show that every sum is safe */
    bool repairs; /* some may be marked */
    Label reason;
} Guard;

/* The marked lines, which are computed again on the fallback's kernel. */
typedef struct Repair {
    Route route;
    int32_t *numbers[2]; /* in order; owned through the first */
    int64_t counts[2];
    int64_t picked_at[2], sums_at[2]; /* in the task's scratch */
} Repair;

typedef struct Matmul {
    /* The problem: frames of (m x k) (k x n). A vector on the left has been swapped to the right. */
    int64_t frames, m, n, k;
    bool transposed[2];
    double alpha, beta;
    MatmulMethod asked;
    ThreadBlock block;

    bool in_rounds, has_parts; /* what the spare is for, if there is one */
    Route route;
    Route fallback; /* takes the place of a route that the guard turns down */
    const Route *taken;

    MatmulStage stage;
    Band packed_b; /* in the task's scratch */
    Rect packed_a; /* what the scratch holds of A */
    Band saved;    /* the part of the spare that a checkpoint holds */
    Round round;
    double round_start, first_round_seconds;

    Guard guard;
    Repair repair;
} Matmul;

/* A row of the table of product kernels. The back end has its own, with each kernel's scratch and launches. */
typedef struct ProductKernel {
    const char *method, *name; /* for the report */
    int scheme;                /* stored in checkpoints */
    /* Why a tensor kernel does not take the problem, or NULL. The `plainer` one is then asked. */
    const char *(*objection)(const Task *task, const Matmul *matmul, ProductMethod method);
    ProductMethod plainer;
    /* It scales its lines, takes its segments one after another, and falls back on the plainer one. */
    bool guarded;
    bool wide_sums; /* they can be float64 whatever the factors are */
    int64_t (*segment)(const Task *task, const Matmul *matmul);
    /* The most that a sum of so many terms is off, as a share of its magnitudes. */
    double (*bound)(Type type, double terms);
    /* A panel is best made of so much k, the GPU's tiles are so wide, and a strip is made of so many columns. */
    int64_t panel_unit, tile_columns, strip_unit;
} ProductKernel;

extern const Action MATMUL_ACTION;
extern const ProductKernel PRODUCT_KERNELS[PRODUCT_METHODS];

static inline const ProductKernel *route_kernel(const Route *route)
{
    return &PRODUCT_KERNELS[route->method];
}

/* Whether a panel's segments are a batch of products. */
static inline bool route_batches_segments(const Route *route)
{
    return route->segment && !route_kernel(route)->guarded;
}

/* Rows of A or columns of B, in one frame. */
static inline int64_t matmul_side(const Matmul *matmul, int input)
{
    return input == INPUT_A ? matmul->m : matmul->n;
}

/* Sets the routes' methods and segments, and says in the outcome what was chosen and why. */
void matmul_choose_methods(const Task *task, Matmul *matmul);
void matmul_choose_tiles(const Task *task, Route *route, int64_t limit);
void matmul_tell(const Task *task, ProductMethod method, const char *reason);
/* Takes the fallback, and tells why. */
void matmul_fall_back(const Task *task, const char *reason);
/* Sums of one scheme cannot be continued by another. The numbers are stored in checkpoints. */
int64_t matmul_scheme(const Task *task, const Route *route);
/* Whether the task comes from a checkpoint that holds this route's sums. */
bool matmul_resumes(const Task *task, Route route);
/* Whether a checkpoint holds each of its sums as LIMBS frames. */
bool matmul_scheme_has_limbs(int64_t scheme);

/* The depth of the first round, and so the most of a panel. */
int64_t matmul_first_round_depth(const Task *task);
/* Set the round, once the route is taken. The second is collective. */
void matmul_first_round(Task *task);
void matmul_next_round(Task *task);
/* Returns whether there are rounds, and if so gives the spare its shape. */
bool matmul_rounds_shape(Task *task);
/* Parts of the action. */
bool matmul_pause(const Task *task, PartialState *partial);
Band *matmul_resume(Task *task);

/*
 * The sweeps of the route that is taken. Fitting reserves one, with its scratch from `at` and its exchanges counted
 * `times` times. The functions that return one make it the task's.
 */
void matmul_panels_fit(Task *task, Route *route, int64_t at, int times);
/* Sets what the tile reads of A and B for k from `first` to `end`, as they are stored. */
void matmul_locate_factors(const Task *task, Tile *tile, int64_t first, int64_t end);
Matrix matmul_matrix(const View *view, bool transposed);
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
/* On the device: the profile of one line, from which the others follow. */
const LineProfile *matmul_profile(const Task *task, int input, int64_t frame, int64_t line);
/* Gives the factors the profiles of the lines that make this rectangle of the result. */
void matmul_guard_lend_lines(const Task *task, Rect out, Product *product);
/* Queues the check of these finished sums, if they need one. */
void matmul_guard_check(const Task *task, const View *sums);

/* The most lines of one factor that are computed again. */
static inline int64_t matmul_most_repaired(const Matmul *matmul, int input)
{
    return divide_up(matmul_side(matmul, input), 4);
}

/* Its scratch starts at `at`. */
void matmul_repair_fit(Task *task, int64_t limit, int64_t at);
/* Collective. Lists the marked lines, and returns false if they are too many. */
bool matmul_repair_list(Task *task);
const Sweep *matmul_repair_sweep(Task *task);
bool matmul_is_repaired(const Matmul *matmul, int input, int64_t line);

int64_t matmul_verify_bytes(const Task *task);
void matmul_verify(Task *task);

#endif
