/*
 * One pass of a window filter over some rows, as the back ends receive it.
 * filter_point.h defines each result, to the bit.
 */
#ifndef KERNELS_FILTER_H
#define KERNELS_FILTER_H

#include "core/view.h"
#include "kernels/window.h"

/* The most iterations in one pass. */
enum { MAX_FUSED = 8 };

typedef enum FilterKind {
    FILTER_STENCIL,
    FILTER_MEAN,
    FILTER_GAUSSIAN,
    FILTER_SOBEL,      /* the magnitude; each axis alone is a stencil */
    FILTER_PERCENTILE, /* also the median */
    FILTER_ERODE,
    FILTER_DILATE,
} FilterKind;

/* What a gaussian or a mean of floats sums. The quotient of the last two leaves NaN out. */
typedef enum Summand { SUM_VALUES, SUM_NUMBERS, SUM_SHARES } Summand;

typedef struct ThreadBlock {
    int rows, columns;
} ThreadBlock;

/*
 * The back ends take a gaussian or a box only with a window of one frame, and omit NaN from a gaussian or a mean only
 * where they say so. src/ops/filter/compose.c makes the rest of such passes.
 */
typedef struct Filter {
    FilterKind kind;
    union {
        struct {
            WindowAxis z, y, x;
        };
        WindowAxis along[DIRECTIONS];
    };
    double fill; /* a value of the element type */
    bool omits_nan;
    Summand summand;   /* of its input and its fill */
    int divisor;       /* of a mean */
    bool round_down;   /* integer means */
    double percentile; /* from 0 to 100 */
    int steps;         /* iterations in this pass: the back ends take several only for 3 x 3 */
    bool naive;
    ThreadBlock block; /* of the naive kernel */

    /* What these point to is on the device. Weights are in the float type of the elements. */
    const Tap *taps; /* in row-major order */
    int tap_count;
    const void *all_weights; /* for Fourier transforms: the same, zeros included */
    double weights[27];      /* likewise, for a window of no more cells */
    const void *bells[2];    /* of a gaussian: down, then across */
    bool has_footprint;      /* only the cells of the runs count */
    const CellRun *runs;
    int run_count, footprint_cells;

    /*
     * Whole rows of one type, except that a gaussian may turn floats into integers, or, if it is one column wide,
     * integers into unrounded floats. `input` holds every frame and row that the output needs. With `wrap` those may be
     * numbered below 0 or past the end, unless it holds them all.
     */
    View input, output;
    View source;           /* if it has data, a stencil adds it each time: the input's rows, in the output's frames */
    int64_t depth, height; /* of the whole volume */
    void *scratch;         /* as much as the back end's filter_scratch asks for */
} Filter;

/* Whether the window is a whole square around its cell, and spreads NaN. */
SHARED bool filter_is_square(const Filter *filter, int side)
{
    return filter->z.side == 1 && window_is_centred(filter->y, side) && window_is_centred(filter->x, side) &&
           !filter->has_footprint && !filter->omits_nan;
}

SHARED bool filter_is_3x3(const Filter *filter)
{
    return filter_is_square(filter, 3);
}

SHARED bool filter_is_3x3x3(const Filter *filter)
{
    return window_is_centred(filter->z, 3) && window_is_centred(filter->y, 3) && window_is_centred(filter->x, 3) &&
           !filter->has_footprint && !filter->omits_nan;
}

SHARED bool filter_is_extreme(const Filter *filter)
{
    return filter->kind == FILTER_ERODE || filter->kind == FILTER_DILATE;
}

/* Whether it takes a sum, or the least or the greatest, of a whole box. */
SHARED bool filter_is_box(const Filter *filter)
{
    return filter->kind == FILTER_MEAN || (filter_is_extreme(filter) && !filter->has_footprint);
}

/* Whether it can go one axis at a time. */
SHARED bool filter_is_separable(const Filter *filter)
{
    return filter->kind == FILTER_GAUSSIAN || filter_is_box(filter);
}

/* Such a mean sums each frame in an order of its own, and not by lines. */
SHARED bool filter_is_mean_3x3(const Filter *filter)
{
    return filter->kind == FILTER_MEAN && window_is_centred(filter->y, 3) && window_is_centred(filter->x, 3);
}

/* Whether its bits depend on summing down first, and then across. */
SHARED bool filter_sums_down_first(const Filter *filter)
{
    bool rounds = filter->kind == FILTER_GAUSSIAN || (filter->kind == FILTER_MEAN && type_is_float(filter->input.type));
    return rounds && !filter_is_mean_3x3(filter) && filter->y.side > 1 && filter->x.side > 1;
}

/* Whether several iterations can share a pass. */
SHARED bool filter_can_iterate(const Filter *filter)
{
    return !filter->naive && filter_is_3x3(filter) && (filter->kind == FILTER_STENCIL || filter->kind == FILTER_MEAN);
}

/* Of the box around the window. Only a gaussian may have more than an int holds. */
SHARED int filter_cells(const Filter *filter)
{
    return (int)least((int64_t)filter->z.side * filter->y.side * filter->x.side, INT32_MAX);
}

/* The cells that count, and those as runs. */
SHARED int filter_members(const Filter *filter)
{
    return filter->has_footprint ? filter->footprint_cells : filter_cells(filter);
}

SHARED int filter_run_count(const Filter *filter)
{
    return filter->has_footprint ? filter->run_count : filter->z.side * filter->x.side;
}

SHARED CellRun filter_run(const Filter *filter, int index)
{
    if (filter->has_footprint)
        return filter->runs[index];
    int frame = filter->z.side > 1 ? index / filter->x.side : 0;
    CellRun run = {(uint16_t)frame, 0, (uint16_t)(index - frame * filter->x.side), (uint16_t)filter->y.side};
    return run;
}

/* The place of a percentile among so many sorted values, as SciPy has it. */
SHARED int filter_rank(const Filter *filter, int count)
{
    return (int)least((int64_t)(count * filter->percentile / 100), count - 1);
}

SHARED bool filter_is_median(const Filter *filter)
{
    int count = filter_members(filter);
    return filter->kind == FILTER_PERCENTILE && filter_rank(filter, count) == count / 2;
}

/* Which of the rows that are held stands for global row `y`; -1 for a row of fill values. */
SHARED int64_t filter_held_row(const Filter *filter, const Rect *held, int64_t y)
{
    return window_held(filter->y, y, filter->height, held->row, held->rows);
}

SHARED int64_t filter_input_row(const Filter *filter, int64_t y)
{
    return filter_held_row(filter, &filter->input.rect, y);
}

SHARED int64_t filter_input_frame(const Filter *filter, int64_t z)
{
    return window_held(filter->z, z, filter->depth, filter->input.rect.frame, filter->input.rect.frames);
}

/* The input's row at a global frame and row, or NULL for one of fill values. */
SHARED const char *filter_input_line(const Filter *filter, int64_t z, int64_t y)
{
    int64_t frame = filter_input_frame(filter, z), row = filter_input_row(filter, y);
    return frame < 0 || row < 0 ? NULL : view_row(&filter->input, frame, row);
}

/* The source's row for a global row that is not fill. */
SHARED const void *filter_source_row(const Filter *filter, int64_t frame, int64_t y)
{
    return view_row(&filter->source, frame, filter_held_row(filter, &filter->source.rect, y));
}

#define SUMMAND_OF(summand, value)                                                                                     \
    ((summand) == SUM_VALUES ? (value) : (value) != (value) ? 0 : (summand) == SUM_SHARES ? 1 : (value))

/* What the vertical pass of a separable filter yields in a column of fill values. */
SHARED double filter_column_fill(const Filter *filter)
{
    double fill = SUMMAND_OF(filter->summand, filter->fill);
    return filter->kind == FILTER_MEAN ? real_round(filter->input.type, fill * filter->y.side) : fill;
}

/*
 * A float sum over its cell count: the product with the reciprocal, corrected by its exact remainder. That is much
 * quicker than a division, and like one it gives every exact quotient, such as the mean of ones.
 */
#define DEFINE_MEAN_OF(name, Real, multiply_add)                                                                       \
    SHARED Real name(Real sum, Real cells, Real reciprocal)                                                            \
    {                                                                                                                  \
        Real rough = sum * reciprocal, excess = multiply_add(rough, cells, -sum);                                      \
        return excess == excess ? multiply_add(excess, -reciprocal, rough) : rough;                                    \
    }
DEFINE_MEAN_OF(mean_of_floats, float, fmaf)
DEFINE_MEAN_OF(mean_of_doubles, double, fma)
#undef DEFINE_MEAN_OF

/* The magnitude of a gradient, without overflow on the way. */
SHARED double gradient_length(double across, double down)
{
    double larger = fmax(fabs(across), fabs(down));
    double scale = larger > 0x1p500 ? 0x1p-600 : larger < 0x1p-500 ? 0x1p600 : 1;
    double back = larger > 0x1p500 ? 0x1p600 : larger < 0x1p-500 ? 0x1p-600 : 1;
    return sqrt(fma(across * scale, across * scale, down * scale * (down * scale))) * back;
}

/* Exact division of a window's integer sum by its cell count, without a divide instruction. */
typedef struct MeanDivider {
    uint64_t reciprocal, bias;
    uint32_t cells;
    bool has_ties; /* a mean may lie halfway, and then goes to the even side */
} MeanDivider;

SHARED MeanDivider mean_divider(const Filter *filter)
{
    uint64_t cells = (uint64_t)filter->divisor;
    /* The bias makes every sum positive. */
    MeanDivider divider = {UINT64_MAX / cells, (cells << 31) + (filter->round_down ? 0 : cells / 2), (uint32_t)cells,
                           !filter->round_down && cells % 2 == 0};
    return divider;
}

/* From a quotient that may be one too low. */
SHARED uint32_t mean_correct(const MeanDivider *divider, uint32_t biased, uint32_t quotient)
{
    quotient += biased - quotient * divider->cells >= divider->cells;
    return divider->has_ties && biased == quotient * divider->cells ? quotient & ~1U : quotient;
}

SHARED int32_t mean_divide(const MeanDivider *divider, int64_t sum)
{
    uint64_t biased = (uint64_t)sum + divider->bias;
#ifdef __CUDA_ARCH__
    uint32_t quotient = (uint32_t)__umul64hi(biased, divider->reciprocal);
#else
    uint32_t quotient = (uint32_t)(__extension__((unsigned __int128)biased * divider->reciprocal) >> 64);
#endif
    return (int32_t)(mean_correct(divider, (uint32_t)biased, quotient) - 0x80000000U);
}

/* Cells that get their input value back after a pass: the edges under `keep`. */
SHARED bool filter_keeps(const Filter *filter, int64_t y, int64_t x)
{
    return window_keeps(filter->y, y, filter->height) || window_keeps(filter->x, x, filter->input.rect.columns);
}

SHARED bool filter_keeps_frame(const Filter *filter, int64_t z)
{
    return window_keeps(filter->z, z, filter->depth);
}

SHARED bool filter_keeps_any(const Filter *filter)
{
    return filter->z.boundary == BOUNDARY_KEEP || filter->y.boundary == BOUNDARY_KEEP ||
           filter->x.boundary == BOUNDARY_KEEP;
}

#endif
