/* The pieces of a matrix product, as the back ends receive them. */
#ifndef KERNELS_PRODUCT_H
#define KERNELS_PRODUCT_H

#include "kernels/broadcast_view.h"
#include "kernels/filter.h"
#include "kernels/profile.h"

typedef enum ProductMethod {
    PRODUCT_NAIVE,
    PRODUCT_TILED,
    PRODUCT_FLOAT64, /* on the float64 tensor cores */
    PRODUCT_WIDENED, /* float32 on those; the sums may be of either type */
    PRODUCT_SPLIT,   /* float32 as pairs of float16 */
    PRODUCT_MODULAR, /* float64 as residues, on the int8 tensor cores */
    PRODUCT_BLAS,
    PRODUCT_METHODS
} ProductMethod;

/* How a tensor kernel fares on a device, against the best plainer one. Devices share the least of their standings. */
typedef enum Standing { STANDING_ABSENT = 0, STANDING_LOSES = 1, STANDING_WINS = 2, STANDING_WINS_BY_FAR = 3 } Standing;

typedef struct Capabilities {
    Standing standings[PRODUCT_METHODS];
    bool warpgroups; /* it runs Hopper's own kernels, whose split product has other bits than the portable one */
} Capabilities;

/* A split product carries its rounding errors along through runs of this much k, so panels are made of whole runs. */
enum { SPLIT_RUN = 2048 };

/*
 * A factor of a split product can be packed beforehand, once for many products. It is then an array whose frames are
 * blocks of lines, and whose rows are stretches of k. A row takes as much room as that many float32 values, in an order
 * that is the back end's own.
 */
enum { PACKED_LINES = 384, PACKED_DEPTH = 64 };

/* `lines` starts with the view's first, which with the first value of k goes to the start of `packed`. */
typedef struct Packing {
    View values;
    bool by_column;
    const LineProfile *lines;
    View packed;
} Packing;

SHARED Rect packed_rect(int64_t first_line, int64_t lines, int64_t first_k, int64_t depth)
{
    Rect rect = {first_line / PACKED_LINES,      first_k / PACKED_DEPTH,         0,
                 divide_up(lines, PACKED_LINES), divide_up(depth, PACKED_DEPTH), (int64_t)PACKED_LINES * PACKED_DEPTH};
    return rect;
}

/* A batch of matrices on the device. A batch stride of 0 repeats one. */
typedef struct Matrix {
    char *data;
    int64_t pitch, batch_stride; /* in bytes */
    bool transposed;
    /* Of a factor of a split or modular product: its first line, and how far on the next matrix has its own. */
    const LineProfile *lines;
    int64_t batch_lines;
} Matrix;

/*
 * sum = a b, or sum += a b with `resume`, for a of m x k and b of k x n.
 *
 * With `naive` and `tiled` each element is one chain of fused multiply-adds in the order of k, so cutting k
 * into panels changes nothing. Every kernel adds +0 as it stores: padding a chain with zeros can lose a zero's sign.
 */
typedef struct Product {
    ProductMethod method;
    ThreadBlock block; /* of the naive kernel */
    Type type;         /* of a and b */
    Type sum_type;
    int64_t m, n, k, batches;
    int64_t last_k; /* k for the last of the batch */
    Matrix a, b, sum;
    bool resume;
    /*
     * Split and modular sums stay in the scale of their lines until the panel that has `finish`. Modular ones wait in
     * `limbs`, which has LIMBS matrices for each of the batch.
     */
    bool finish;
    int moduli;
    Matrix limbs;
    bool packed;   /* a and b are, with the strides of their rows and frames */
    bool same_a;   /* as in the last product with this scratch, which nothing else has used since */
    void *scratch; /* as much as the back end's product_scratch asks for */
} Product;

SHARED int64_t product_depth(const Product *product, int64_t batch)
{
    return batch + 1 == product->batches ? product->last_k : product->k;
}

/* Elements from one stored row to the next, as BLAS wants it. */
SHARED int64_t matrix_stride(const Matrix *matrix, Type type)
{
    return greatest(matrix->pitch / type_size(type), 1);
}

SHARED double matrix_at(const Matrix *matrix, Type type, int64_t batch, int64_t row, int64_t column)
{
    const char *line =
        matrix->data + batch * matrix->batch_stride + (matrix->transposed ? column : row) * matrix->pitch;
    return element_load(line, type, matrix->transposed ? row : column);
}

SHARED void product_point(const Product *p, int64_t batch, int64_t row, int64_t column)
{
    double sum = p->resume ? matrix_at(&p->sum, p->type, batch, row, column) : 0;
    for (int64_t k = 0; k < product_depth(p, batch); k++)
        sum = real_fma(p->type, matrix_at(&p->a, p->type, batch, row, k), matrix_at(&p->b, p->type, batch, k, column),
                       sum);
    element_store(p->sum.data + batch * p->sum.batch_stride + row * p->sum.pitch, p->type, column, sum + 0.0);
}

SHARED const LineProfile *matrix_line(const Matrix *factor, int64_t batch, int64_t line)
{
    return factor->lines + batch * factor->batch_lines + line;
}

/* Adds the frames of `parts`, in order, to the one float64 frame of `total`. */
typedef struct Fold {
    View parts, total;
    bool resume;
} Fold;

SHARED void fold_point(const Fold *fold, int64_t row, int64_t column)
{
    double *total = (double *)view_row(&fold->total, 0, row) + column;
    double sum = fold->resume ? *total : 0;
    for (int64_t part = 0; part < fold->parts.rect.frames; part++)
        sum += element_load(view_row(&fold->parts, part, row), fold->parts.type, column);
    *total = sum;
}

/* output = alpha sum + beta c, in float64, then rounded to the output's type. The output may be `sum` itself. */
typedef struct Scaling {
    View sum, output;
    double alpha, beta;
    BroadcastView c; /* not read if beta is 0 */
} Scaling;

SHARED void scaling_store(const Scaling *s, int64_t frame, int64_t row, int64_t column, double sum)
{
    double value = s->alpha * sum;
    if (s->beta != 0)
        value = fma(s->beta, broadcast_at(&s->c, frame, row, column, 0), value);
    element_store(view_row(&s->output, frame, row), s->output.type, column, real_round(s->output.type, value) + 0.0);
}

SHARED void scaling_point(const Scaling *s, int64_t frame, int64_t row, int64_t column)
{
    scaling_store(s, frame, row, column, element_load(view_row(&s->sum, frame, row), s->sum.type, column));
}

#endif
