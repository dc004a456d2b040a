/* Moving the lines of a product that are computed again: out of its factors, and into its result. */
#ifndef KERNELS_REPAIR_H
#define KERNELS_REPAIR_H

#include "kernels/product.h"

/* Some rows or columns of a view, by their global numbers, which are on the device. */
typedef struct LineList {
    const int32_t *numbers;
    bool of_columns;
} LineList;

/* Turns a place among the listed lines into that in the view. */
SHARED void line_list_place(LineList list, const View *view, int64_t *row, int64_t *column)
{
    if (list.of_columns)
        *column = list.numbers[*column] - view->rect.column;
    else
        *row = list.numbers[*row] - view->rect.row;
}

/* Copies the listed lines of `from` side by side into `to`. */
typedef struct Picking {
    View from, to;
    LineList list;
} Picking;

SHARED void picking_point(const Picking *p, int64_t frame, int64_t row, int64_t column)
{
    int64_t y = row, x = column;
    line_list_place(p->list, &p->from, &y, &x);
    element_store(view_row(&p->to, frame, row), p->to.type, column,
                  element_load(view_row(&p->from, frame, y), p->from.type, x));
}

/* A scaling whose sums are only the listed lines of its output. */
typedef struct Mending {
    Scaling scaling;
    LineList list;
} Mending;

SHARED void mending_point(const Mending *m, int64_t frame, int64_t row, int64_t column)
{
    double sum = element_load(view_row(&m->scaling.sum, frame, row), m->scaling.sum.type, column);
    line_list_place(m->list, &m->scaling.output, &row, &column);
    scaling_store(&m->scaling, frame, row, column, sum);
}

#endif
