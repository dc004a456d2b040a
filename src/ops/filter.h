/* What all window filters share: their keys, boundaries, halos and iterations. */
#ifndef OPS_FILTER_H
#define OPS_FILTER_H

#include "ops/op.h"

/* How one pass is cut. Rows near a neighbour's band are tiles of their own, so that halos travel during the others. */
typedef struct PassTiles {
    int64_t halo;     /* rows */
    int64_t frames;   /* in a tile */
    int64_t rows;     /* in an inner tile */
    int64_t inner;    /* inner tiles in a group of frames */
    bool edges_apart; /* two more tiles follow the first two of them */
} PassTiles;

typedef struct FilterStep {
    Filter filter; /* without views */
    int64_t iterations;

    /* The weights of a stencil, in row-major order: given in the job, or else in this input of the task. */
    double *weights;
    int weights_input;
    double divisor;

    int64_t limit, kernel_at;
    PassTiles tiles;
    int64_t done; /* iterations, not counting the pass in progress */
} FilterStep;

extern const Key FILTER_KEYS[];
extern const Action FILTER_ACTION;

#define KEY_SIZE                                                                                                       \
    {                                                                                                                  \
        "size", "N or RxC", "3", "the window's odd sides, rows first", false                                           \
    }

/* Reads `input` and the shared keys. With `as_float`, the work is done in a float type. NULL on failure. */
FilterStep *filter_prepare(Recipe *recipe, FilterKind kind, bool as_float);
/* Refuses sides that are even or too long. `key` gave them. */
bool filter_set_window(const Recipe *recipe, Filter *filter, const char *key, int64_t rows, int64_t columns);
bool filter_read_size(const Recipe *recipe, Filter *filter);

/* Device memory for the weights, and putting them there. The second is collective. */
int64_t filter_weight_bytes(const FilterStep *step);
void filter_load_weights(Task *task, FilterStep *step, void *memory);

#endif
