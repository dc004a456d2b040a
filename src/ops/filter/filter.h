/* What all window filters share: their keys, boundaries, halos, alpha and iterations. */
#ifndef OPS_FILTER_FILTER_H
#define OPS_FILTER_FILTER_H

#include "ops/op.h"

typedef struct FilterStep {
    Filter filter; /* without views; its `steps` are those of the pass in progress */
    AlphaRule alpha;
    int64_t iterations;
    int64_t check_every; /* 0 without a tolerance */
    double tolerance;
    int boundary_count; /* how many words `boundary` has */

    /* The weights or the footprint, in row-major order: given in the job, or in this input of the task, or a disk. */
    const double *cells;
    int cells_input;

    /* Of a stencil. */
    double divisor;
    bool flips;
    int source_input; /* or 0 */
    bool by_fourier;
    FourierShape fourier;

    /* Of a gaussian. */
    double sigmas[DIRECTIONS];
    int orders[DIRECTIONS];

    Difference *changes; /* on the device, if the pass in progress finds its largest change; otherwise NULL */

    /* Of a stencil that may be compiled. */
    Formula formula;
    Instruction *instructions; /* room for one a tap, and one more */
    int compiled_steps;        /* the most iterations in a compiled pass, or 0 */
    struct Compiled *kernels;  /* for one iteration, two and so on */
} FilterStep;

enum { MOST_COMPILED_TAPS = 49 };

/* Which of the cells as they were given lies at a place of the window, in row-major order. */
static inline int filter_cell_of(const FilterStep *step, int place)
{
    return step->flips ? filter_cells(&step->filter) - 1 - place : place;
}

static inline Tap filter_tap(const FilterStep *step, Type type, int place, double weight)
{
    int width = step->filter.x.side, height = step->filter.y.side;
    return (Tap){(uint16_t)(place / width / height), (uint16_t)(place / width % height), (uint16_t)(place % width),
                 real_round(type, weight / step->divisor)};
}

extern const Key FILTER_KEYS[];

#define KEY_NAN                                                                                                        \
    {                                                                                                                  \
        "nan", "propagate omit", "propagate", "whether a NaN gives NaN, or is left out", false                         \
    }

#define FILTER_EXAMPLE(op, keys)                                                                                       \
    "[noise]\nop = generate\nrows = 200\ncolumns = 300\n\n[filtered]\nop = " op "\ninput = noise\n" keys               \
    "output = filtered.h5\n"

/* Reads `input` and the shared keys. A `weighted` sum, unlike an average, works in a float type. NULL on failure. */
FilterStep *filter_prepare(StepBuilder *builder, FilterKind kind, bool weighted);
void filter_read_nan(const StepBuilder *builder, Filter *filter);

#endif
