/*
 * What scaling its two lines can cost a sum of a split or modular product. See doc/accuracy.md.
 *
 * Both round the small values of a line to a fixed step. A sum is safe if that error is a small enough share of S, its
 * sum of magnitudes. S is not formed, but it has floors: from the means of the two lines' logarithms, since no
 * mean is below the geometric one; from one line's 1-norm; and the size of the sum itself.
 */
#ifndef KERNELS_RISK_H
#define KERNELS_RISK_H

#include "kernels/profile.h"

/* What a sum's two lines are held to: `share` of S may go to the rounding of their values. */
typedef struct Allowance {
    int32_t k;
    float inverse_share;
} Allowance;

/* The least S that hides the errors of a line's values, in the product of its unit and its partner's. */
SHARED float risk_need_of(const LineRisk *line, const LineRisk *partner, Allowance allowance)
{
    return allowance.inverse_share * line->error * fminf((float)allowance.k, line->rounded * partner->largest);
}

SHARED float risk_need(const LineRisk *a, const LineRisk *b, Allowance allowance)
{
    return risk_need_of(a, b, allowance) + risk_need_of(b, a, allowance);
}

/*
 * Whether the partner has twice as much weight where a split line's values are not tiny as it can have where they are.
 * Those terms alone then hide the line's errors in half of the share. The partner's 1-norm is just under k units.
 */
SHARED bool risk_is_outweighed(const LineRisk *line, const LineRisk *partner, Allowance allowance)
{
    float k = (float)allowance.k;
    return (3 * line->rounded + (float)line->zeros + 0x1p-19F * k) * partner->largest <= 0.99F * k;
}

SHARED float risk_floor(const LineRisk *a, const LineRisk *b, Allowance allowance)
{
    float terms = (float)(allowance.k - (int32_t)a->zeros - (int32_t)b->zeros);
    return terms > 0 ? terms * exp2f(-(a->deficit + b->deficit) / terms) : 0;
}

SHARED bool risk_is_covered(const LineRisk *a, const LineRisk *b, Allowance allowance)
{
    float of_a = risk_need_of(a, b, allowance), of_b = risk_need_of(b, a, allowance);
    float left = (risk_is_outweighed(a, b, allowance) ? 0 : of_a) + (risk_is_outweighed(b, a, allowance) ? 0 : of_b);
    return fminf(of_a + of_b, 2 * left) <= risk_floor(a, b, allowance);
}

/* Marks the row or the column of each finished sum that is not shown to be safe. */
typedef struct SumCheck {
    View sum;
    Allowance allowance;
    /* Of the view's first frame, row and column. */
    const LineProfile *rows, *columns;
    int64_t row_frame_lines, column_frame_lines;
    uint8_t *row_marks, *column_marks;
} SumCheck;

/* A sum's magnitude in the scale of its lines. */
SHARED float sum_size(double sum, Type type, const LineProfile *row, const LineProfile *column)
{
    int shift = row->shift + column->shift;
    return type == TYPE_FLOAT32 ? ldexpf(fabsf((float)sum), -shift) : (float)ldexp(fabs(sum), -shift);
}

SHARED bool sum_is_safe(double sum, Type type, const LineProfile *row, const LineProfile *column, Allowance allowance)
{
    float size = sum_size(sum, type, row, column);
    return (size < INFINITY && risk_need(&row->risk, &column->risk, allowance) * row->unit * column->unit <= size) ||
           risk_is_covered(&row->risk, &column->risk, allowance);
}

/* Few lines are marked if the blame goes to the more unusual of the two. Either would be right. */
SHARED bool row_is_to_blame(const LineRisk *row, const LineRisk *column, Allowance allowance)
{
    bool odd_row = !risk_is_covered(row, row, allowance), odd_column = !risk_is_covered(column, column, allowance);
    return odd_row != odd_column ? odd_row : row->deficit >= column->deficit;
}

SHARED void sum_check_mark(const SumCheck *check, const LineRisk *row, const LineRisk *column, int64_t y, int64_t x)
{
    *(row_is_to_blame(row, column, check->allowance) ? check->row_marks + y : check->column_marks + x) = 1;
}

#endif
