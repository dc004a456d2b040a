/* What all window filters share: their keys, boundaries, halos, alpha and iterations. */
#ifndef OPS_FILTER_FILTER_H
#define OPS_FILTER_FILTER_H

#include "ops/op.h"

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

    Difference *changes; /* on the device, if the pass in progress finds its largest change; otherwise NULL */

    /* Of a stencil that may be compiled. */
    Formula formula;
    Instruction *instructions; /* room for one a tap, and one more */
    int compiled_steps;        /* the most iterations in a compiled pass, or 0 */
    struct Compiled *kernels;  /* for one iteration, two and so on */
} FilterStep;

enum { MOST_COMPILED_TAPS = 49 };

/* For the weight at a place of the window, in row-major order. */
static inline Tap filter_tap(const FilterStep *step, Type type, int place, double weight)
{
    int width = 2 * step->filter.radius_x + 1;
    return (Tap){place / width, place % width, real_round(type, weight / step->divisor)};
}

extern const Key FILTER_KEYS[];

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

#endif
