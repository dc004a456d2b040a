/* How two arrays differ, in a form that does not depend on the order in which elements are seen. */
#ifndef KERNELS_DIFFERENCE_H
#define KERNELS_DIFFERENCE_H

#include "core/view.h"

/* Kernels keep this many running Differences, so that they need no atomics. All zero is "none". */
enum { DIFFERENCE_SLOTS = 1024 };

typedef struct Difference {
    int64_t count; /* elements beyond the tolerance */
    double excess; /* by how much the worst one is; infinite where only one side is finite */
    int64_t index; /* its row-major position; the first among equals */
    double a, b;
} Difference;

typedef struct Comparison {
    View a, b; /* the same rectangle, in any two types */
    double rtol, atol;
    bool finite_only;      /* NaN and Inf differ even from themselves */
    int64_t rows, columns; /* of the whole array */
    Difference *slots;
} Comparison;

SHARED void difference_merge(Difference *total, const Difference *part)
{
    if (part->count == 0)
        return;
    int64_t count = total->count + part->count;
    if (total->count == 0 || part->excess > total->excess ||
        (part->excess == total->excess && part->index < total->index))
        *total = *part;
    total->count = count;
}

/* Adds element `i` of a row; `frame` and `row` count from the views' start. */
SHARED void difference_add(Difference *total, const Comparison *c, int64_t frame, int64_t row, int64_t i)
{
    double a = element_load(view_row(&c->a, frame, row), c->a.type, i);
    double b = element_load(view_row(&c->b, frame, row), c->b.type, i);
    double excess = INFINITY;
    if (isfinite(a) && isfinite(b))
        excess = fabs(a - b) - fma(c->rtol, fabs(b), c->atol);
    else if (!c->finite_only && (a == b || (isnan(a) && isnan(b))))
        return;
    if (!(excess > 0))
        return;
    const Rect *rect = &c->a.rect;
    int64_t pixel = ((rect->frame + frame) * c->rows + rect->row + row) * c->columns + rect->column;
    Difference one = {1, excess, pixel * c->a.channels + i, a, b};
    difference_merge(total, &one);
}

#endif
