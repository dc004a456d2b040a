/*
 * One pass of a window filter over some rows, as the back ends receive it.
 * filter_point.h defines each result, to the bit.
 */
#ifndef KERNELS_FILTER_H
#define KERNELS_FILTER_H

#include "core/view.h"
#include "kernels/boundary.h"

/* With these, a window's cell count is exact in float32 and a uint8 window's sum fits 32 bits. */
enum { MAX_WINDOW_SIDE = 65535, MAX_WINDOW_CELLS = 4095 * 4095 };

/* The most iterations in one pass. */
enum { MAX_FUSED = 8 };

typedef enum FilterKind {
    FILTER_STENCIL,
    FILTER_MEAN,
    FILTER_GAUSSIAN,
    FILTER_SOBEL, /* the magnitude; each axis alone is a stencil */
    FILTER_MEDIAN,
    FILTER_ERODE,
    FILTER_DILATE,
} FilterKind;

/* A weight of a stencil that is not zero, at its place in the window. */
typedef struct Tap {
    int32_t row, column;
    double weight; /* already rounded to the element type */
} Tap;

typedef struct ThreadBlock {
    int rows, columns;
} ThreadBlock;

typedef struct Filter {
    FilterKind kind;
    int radius_y, radius_x;
    Boundary boundary_y, boundary_x;
    double fill;     /* a value of the element type */
    bool round_down; /* integer means */
    bool undivided;  /* a mean of floats gives its sums */
    int steps;       /* iterations in this pass: the back ends take several only for 3 x 3 */
    bool naive;
    ThreadBlock block; /* of the naive kernel */

    const Tap *taps; /* on the device, in row-major order */
    int tap_count;
    double weights[3][3]; /* the same, zeros included, when the window is 3 x 3 */
    void *line_weights;   /* of a gaussian, on the device, in the float type of its elements: down, then across */

    /*
     * Whole rows of one type. `input` holds every row that the output needs. With `wrap` those may be numbered
     * below 0 or past the end, unless it holds the whole array.
     */
    View input, output;
    View source; /* added after each iteration of a stencil, where it has data; it holds the rows of the first input */
    int64_t height; /* of the whole array */
    void *scratch;  /* as much as the back end's filter_scratch asks for */
} Filter;

SHARED bool filter_is_3x3(const Filter *filter)
{
    return filter->radius_y == 1 && filter->radius_x == 1;
}

/* Whether it takes a sum, or the least or the greatest, of all the cells in its window. */
SHARED bool filter_is_box(const Filter *filter)
{
    return filter->kind == FILTER_MEAN || filter->kind == FILTER_ERODE || filter->kind == FILTER_DILATE;
}

/* Whether several iterations can share a pass. */
SHARED bool filter_can_iterate(const Filter *filter)
{
    return !filter->naive && filter_is_3x3(filter) && (filter->kind == FILTER_STENCIL || filter->kind == FILTER_MEAN);
}

SHARED int filter_cells(const Filter *filter)
{
    return (2 * filter->radius_y + 1) * (2 * filter->radius_x + 1);
}

/* Which of the rows that are held stands for global row `y`; -1 for a row of fill values. */
SHARED int64_t filter_held_row(const Filter *filter, const Rect *held, int64_t y)
{
    if (y >= held->row && y < held->row + held->rows)
        return y - held->row;
    int64_t real = boundary_index(filter->boundary_y, y, filter->height);
    /* Tiles overhang the output. What they read there is never used, but must be ours. */
    return real < 0 ? -1 : clamp(real - held->row, 0, held->rows - 1);
}

SHARED int64_t filter_input_row(const Filter *filter, int64_t y)
{
    return filter_held_row(filter, &filter->input.rect, y);
}

/* The source's row for a global row that is not fill. */
SHARED const void *filter_source_row(const Filter *filter, int64_t frame, int64_t y)
{
    return view_row(&filter->source, frame, filter_held_row(filter, &filter->source.rect, y));
}

/* What the vertical pass of a separable filter yields in a column of fill values. */
SHARED double filter_column_fill(const Filter *filter)
{
    if (filter->kind != FILTER_MEAN)
        return filter->fill;
    double sum = filter->fill * (2 * filter->radius_y + 1);
    return real_round(filter->input.type, sum);
}

SHARED int filter_divisor(const Filter *filter)
{
    return filter->undivided ? 1 : filter_cells(filter);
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
} MeanDivider;

SHARED MeanDivider mean_divider(const Filter *filter)
{
    uint64_t cells = (uint64_t)filter_cells(filter);
    /* The bias makes every sum positive. The count is odd, so a mean never lies halfway. */
    MeanDivider divider = {UINT64_MAX / cells, (cells << 31) + (filter->round_down ? 0 : cells / 2), (uint32_t)cells};
    return divider;
}

SHARED int32_t mean_divide(const MeanDivider *divider, int64_t sum)
{
    uint64_t biased = (uint64_t)sum + divider->bias;
#ifdef __CUDA_ARCH__
    uint32_t quotient = (uint32_t)__umul64hi(biased, divider->reciprocal);
#else
    uint32_t quotient = (uint32_t)(__extension__((unsigned __int128)biased * divider->reciprocal) >> 64);
#endif
    quotient += (uint32_t)biased - quotient * divider->cells >= divider->cells;
    return (int32_t)(quotient - 0x80000000U);
}

/* Cells that get their input value back after a pass: the edges under `keep`. */
SHARED bool filter_keeps(const Filter *filter, int64_t y, int64_t x)
{
    return (filter->boundary_y == BOUNDARY_KEEP && (y < filter->radius_y || y >= filter->height - filter->radius_y)) ||
           (filter->boundary_x == BOUNDARY_KEEP &&
            (x < filter->radius_x || x >= filter->input.rect.columns - filter->radius_x));
}

#endif
