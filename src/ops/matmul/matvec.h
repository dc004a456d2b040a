/* A frame of a band as a matrix for checks on the host, in float64. Vectors are whole on every rank. */
#ifndef OPS_MATMUL_MATVEC_H
#define OPS_MATMUL_MATVEC_H

#include "engine/task.h"

typedef struct HostMatrix {
    const Band *band;
    int64_t frame;
    bool transposed;
} HostMatrix;

static inline int64_t host_matrix_rows(HostMatrix matrix)
{
    return matrix.transposed ? matrix.band->info.columns : matrix.band->info.rows;
}

static inline int64_t host_matrix_columns(HostMatrix matrix)
{
    return matrix.transposed ? matrix.band->info.rows : matrix.band->info.columns;
}

/* Each array holds `count` vectors, one after another. */
typedef struct Vectors {
    int count;
    const double *x;
    double *sums, *sizes; /* M x and |M| |x| */
    double *carries;      /* if not NULL, room to gather what the sums round away, so that they keep it */
    bool skip_zeros;      /* of x, so that they hide NaN and Inf */
} Vectors;

/* Both are collective. */
void matvec(const Task *task, HostMatrix matrix, const Vectors *vectors);
void host_matrix_row(const Task *task, HostMatrix matrix, int64_t row, double *values);

#endif
