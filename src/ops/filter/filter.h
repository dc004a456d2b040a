/* What all window filters share: their keys, boundaries, halos, alpha and iterations. */
#ifndef OPS_FILTER_FILTER_H
#define OPS_FILTER_FILTER_H

#include "ops/op.h"

/* How one pass is cut. Rows near a neighbour's band are tiles of their own, so that halos travel during the others. */
typedef struct PassTiles {
    int64_t halo;     /* rows */
    int64_t frames;   /* in a tile */
    int64_t rows;     /* in an inner tile */
    int64_t inner;    /* inner tiles in a group of frames */
    bool edges_apart; /* two more tiles follow the first two of them */
} PassTiles;

typedef enum AlphaRule { ALPHA_AS_CHANNEL, ALPHA_WEIGHS_COLOUR, ALPHA_PASSES_THROUGH } AlphaRule;

typedef struct FilterStep {
    Filter filter; /* without views; its `steps` are those of the pass in progress */
    AlphaRule alpha;
    int64_t iterations;
    int64_t check_every; /* 0 without a tolerance */
    double tolerance;

    /* The weights of a stencil, in row-major order: given in the job, or else in this input of the task. */
    const double *weights;
    int weights_input;
    double divisor;
    int source_input; /* or 0 */
    double sigmas[2]; /* of a gaussian */

    int64_t limit;
    int fused;                                /* the most iterations in a pass */
    int64_t change_at, weighed_at, kernel_at; /* in the task's scratch, after the weights */
    PassTiles tiles;
    bool measures;        /* the pass in progress finds its largest change */
    int64_t done, passes; /* not counting the pass in progress */
    void *host_weights;   /* for verify; owned */
} FilterStep;

extern const Key FILTER_KEYS[];
extern const Action FILTER_ACTION;

#define KEY_SIZE                                                                                                       \
    {                                                                                                                  \
        "size", "N or RxC", "3", "the window's odd sides, rows first", false                                           \
    }

#define FILTER_EXAMPLE(op, keys)                                                                                       \
    "[noise]\nop = generate\nrows = 200\ncolumns = 300\n\n[filtered]\nop = " op "\ninput = noise\n" keys               \
    "output = filtered.h5\n"

/* Reads `input` and the shared keys. Stencils and sobel work in a float type. NULL on failure. */
FilterStep *filter_prepare(StepBuilder *builder, FilterKind kind);
/* Refuses sides that are even or too long. `key` gave them. */
bool filter_set_window(const StepBuilder *builder, Filter *filter, const char *key, int64_t rows, int64_t columns);
bool filter_read_size(StepBuilder *builder, Filter *filter);
/* Whether the input is a vector and the window is `undirected`, so that it runs along the vector and is one cell wide.
 */
bool filter_runs_along(StepBuilder *builder, bool undirected);

/* Device memory for the weights, and putting them there. The second is collective. */
int64_t filter_weight_bytes(const FilterStep *step);
void filter_load_weights(Task *task, FilterStep *step, void *memory);

/* Makes the task's sweep one pass of step->filter.steps iterations. Reserving also makes room for `times` of them. */
void filter_set_up_pass(Task *task, const Band *from, const Band *to);
void filter_reserve_pass(Task *task, const Band *from, const Band *to, int64_t times);
/* Fills in the inputs that tile->output needs in the pass in progress. */
void filter_reach(const Task *task, Tile *tile);
/* The pass's filter over these views, which are those of its sweep. */
Filter filter_over(const FilterStep *step, const View *inputs, const View *output);
/* What is run in its place where alpha weighs colour, with its views at `memory`. Returns the bytes that they take. */
int64_t filter_weighed(const Filter *filter, char *memory, Filter *weighed);

/* Host memory for checking the pass that is set up, and checking it once it has run. The second is collective. */
int64_t filter_verify_bytes(const Task *task);
void filter_verify_pass(const Task *task);

#endif
