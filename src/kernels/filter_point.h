/* Every filter, one element at a time: the `naive` method, and the order of operations that tuned kernels keep. */
#ifndef KERNELS_FILTER_POINT_H
#define KERNELS_FILTER_POINT_H

#include "kernels/filter.h"
#include "kernels/order.h"

/* One channel of one frame of a filter's input. */
typedef struct Plane {
    const Filter *filter;
    int64_t frame;
    int channel;
} Plane;

SHARED double plane_at(Plane plane, int64_t y, int64_t x)
{
    const View *input = &plane.filter->input;
    int64_t row = filter_input_row(plane.filter, y);
    int64_t column = boundary_index(plane.filter->boundary_x, x, input->rect.columns);
    if (row < 0 || column < 0)
        return plane.filter->fill;
    return element_load(view_row(input, plane.frame, row), input->type, column * input->channels + plane.channel);
}

SHARED bool plane_column_is_fill(Plane plane, int64_t x)
{
    return boundary_index(plane.filter->boundary_x, x, plane.filter->input.rect.columns) < 0;
}

/* One chain of fused multiply-adds from zero, in row-major order. */
SHARED double point_stencil(Plane plane, int64_t y, int64_t x)
{
    const Filter *filter = plane.filter;
    double sum = 0;
    for (int i = 0; i < filter->tap_count; i++) {
        Tap tap = filter->taps[i];
        double value = plane_at(plane, y - filter->radius_y + tap.row, x - filter->radius_x + tap.column);
        sum = real_fma(filter->input.type, tap.weight, value, sum);
    }
    if (!filter->source.data)
        return sum;
    return sum + element_load(filter_source_row(filter, plane.frame, y), filter->input.type,
                              x * filter->input.channels + plane.channel);
}

SHARED double point_integer_mean(Plane plane, int64_t y, int64_t x)
{
    const Filter *filter = plane.filter;
    int64_t sum = 0, cells = filter_cells(filter);
    for (int i = -filter->radius_y; i <= filter->radius_y; i++)
        for (int j = -filter->radius_x; j <= filter->radius_x; j++)
            sum += (int64_t)plane_at(plane, y + i, x + j);
    sum += filter->round_down ? 0 : cells / 2;
    int64_t mean = (sum - modulo(sum, cells)) / cells;
    return (double)mean;
}

/* Each row from left to right, then the rows from top to bottom. */
SHARED double point_sum_3x3(Plane plane, int64_t y, int64_t x)
{
    Type type = plane.filter->input.type;
    double sum = -0.0;
    for (int64_t i = y - 1; i <= y + 1; i++) {
        double pair = real_round(type, plane_at(plane, i, x - 1) + plane_at(plane, i, x));
        sum = real_round(type, sum + real_round(type, pair + plane_at(plane, i, x + 1)));
    }
    return sum;
}

/*
 * Any other float window is summed down its columns and then across. A line is cut into blocks as long as the
 * window, so a window is the end of one block, summed backwards, plus the start of the next, summed forwards.
 * Neighbours share those partial sums, nothing is subtracted, and the cuts depend on global position alone.
 * This returns how many of the window's cells, for the output at `i`, lie in the first block.
 */
SHARED int box_cut(int64_t i, int side)
{
    return side - (int)(i % side);
}

SHARED double point_sum_column(Plane plane, int64_t y, int64_t x)
{
    const Filter *filter = plane.filter;
    if (plane_column_is_fill(plane, x))
        return filter_column_fill(filter);
    int side = 2 * filter->radius_y + 1, cut = box_cut(y, side);
    double sums[2] = {-0.0, -0.0};
    for (int n = 0; n < side; n++) {
        int64_t i = y - filter->radius_y + (n < cut ? cut - 1 - n : n);
        sums[n >= cut] = real_round(filter->input.type, sums[n >= cut] + plane_at(plane, i, x));
    }
    return real_round(filter->input.type, sums[0] + sums[1]);
}

SHARED double point_sum_box(Plane plane, int64_t y, int64_t x)
{
    const Filter *filter = plane.filter;
    int side = 2 * filter->radius_x + 1, cut = box_cut(x, side);
    double sums[2] = {-0.0, -0.0};
    for (int n = 0; n < side; n++) {
        int64_t j = x - filter->radius_x + (n < cut ? cut - 1 - n : n);
        sums[n >= cut] = real_round(filter->input.type, sums[n >= cut] + point_sum_column(plane, y, j));
    }
    return real_round(filter->input.type, sums[0] + sums[1]);
}

SHARED double point_mean(Plane plane, int64_t y, int64_t x)
{
    const Filter *filter = plane.filter;
    if (!type_is_float(filter->input.type))
        return point_integer_mean(plane, y, x);
    double sum = filter_is_3x3(filter) ? point_sum_3x3(plane, y, x) : point_sum_box(plane, y, x),
           cells = filter_divisor(filter);
    return filter->input.type == TYPE_FLOAT32 ? mean_of_floats((float)sum, (float)cells, 1 / (float)cells)
                                              : mean_of_doubles(sum, cells, 1 / cells);
}

/* A chain down each column, and a chain across those. */
SHARED double point_gaussian(Plane plane, int64_t y, int64_t x)
{
    const Filter *filter = plane.filter;
    Type type = type_as_float(filter->input.type);
    int rows = 2 * filter->radius_y + 1;
    double sum = 0;
    for (int j = 0; j <= 2 * filter->radius_x; j++) {
        int64_t column = x - filter->radius_x + j;
        double down = 0;
        for (int i = 0; i < rows; i++)
            down = real_fma(type, element_load(filter->line_weights, type, i),
                            plane_at(plane, y - filter->radius_y + i, column), down);
        sum = real_fma(type, element_load(filter->line_weights, type, rows + j),
                       plane_column_is_fill(plane, column) ? filter->fill : down, sum);
    }
    return sum;
}

/* Each axis is the difference of two sides, each of which is 1 2 1. */
SHARED double point_sobel(Plane plane, int64_t y, int64_t x)
{
    Type type = plane.filter->input.type;
    double sides[2][2];
    for (int i = 0; i < 4; i++) {
        int down = i / 2, side = i % 2 * 2 - 1;
        double ends = plane_at(plane, y + (down ? side : -1), x + (down ? -1 : side)) +
                      plane_at(plane, y + (down ? side : 1), x + (down ? 1 : side));
        sides[down][i % 2] = real_fma(type, 2, plane_at(plane, y + (down ? side : 0), x + (down ? 0 : side)), ends);
    }
    return gradient_length(real_round(type, sides[0][1] - sides[0][0]), real_round(type, sides[1][1] - sides[1][0]));
}

SHARED double point_extreme(Plane plane, int64_t y, int64_t x)
{
    const Filter *filter = plane.filter;
    double extreme = plane_at(plane, y, x);
    for (int i = -filter->radius_y; i <= filter->radius_y; i++)
        for (int j = -filter->radius_x; j <= filter->radius_x; j++) {
            double value = plane_at(plane, y + i, x + j);
            extreme = filter->kind == FILTER_ERODE ? lesser(extreme, value) : greater(extreme, value);
        }
    return extreme;
}

/* Halves the range of keys that holds the median, and shrinks it to the window's own keys each time. */
SHARED double point_median(Plane plane, int64_t y, int64_t x)
{
    const Filter *filter = plane.filter;
    uint64_t low = 0, high = UINT64_MAX;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2, under = 0, over = UINT64_MAX;
        int count = 0;
        for (int i = -filter->radius_y; i <= filter->radius_y; i++)
            for (int j = -filter->radius_x; j <= filter->radius_x; j++) {
                double value = plane_at(plane, y + i, x + j);
                if (isnan(value))
                    return value;
                uint64_t key = order_key(value);
                count += key <= middle;
                under = key <= middle && key > under ? key : under;
                over = key > middle && key < over ? key : over;
            }
        if (count > filter_cells(filter) / 2)
            high = under;
        else
            low = over;
    }
    return order_value(low);
}

SHARED double point_value(Plane plane, int64_t y, int64_t x)
{
    if (filter_keeps(plane.filter, y, x))
        return plane_at(plane, y, x);
    switch (plane.filter->kind) {
    case FILTER_STENCIL:
        return point_stencil(plane, y, x);
    case FILTER_MEAN:
        return point_mean(plane, y, x);
    case FILTER_GAUSSIAN:
        return point_gaussian(plane, y, x);
    case FILTER_SOBEL:
        return point_sobel(plane, y, x);
    case FILTER_MEDIAN:
        return point_median(plane, y, x);
    default:
        return point_extreme(plane, y, x);
    }
}

/* Computes and stores element `i` of an output row; `frame` and `row` count from the output view's start. */
SHARED void filter_point(const Filter *filter, int64_t frame, int64_t row, int64_t i)
{
    const View *output = &filter->output;
    int64_t y = output->rect.row + row, x = i / output->channels;
    Plane plane = {filter, frame, (int)(i % output->channels)};
    element_store(view_row(output, frame, row), output->type, i, point_value(plane, y, x));
}

#endif
