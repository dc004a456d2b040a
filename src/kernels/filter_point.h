/* Every filter, one element at a time: the `naive` method, and the order of operations that tuned kernels keep. */
#ifndef KERNELS_FILTER_POINT_H
#define KERNELS_FILTER_POINT_H

#include "kernels/filter.h"
#include "kernels/order.h"

/* One channel of one frame of a filter's input. */
typedef struct Plane {
    const Filter *filter;
    int64_t z;    /* global */
    int64_t held; /* which of the input's frames stands for it; -1 for fill */
    int channel;
} Plane;

SHARED Plane plane_of(const Filter *filter, int64_t z, int channel)
{
    Plane plane = {filter, z, filter_input_frame(filter, z), channel};
    return plane;
}

/* The plane under this frame of the window. */
SHARED Plane plane_in_window(Plane centre, int frame)
{
    return centre.filter->z.side == 1
               ? centre
               : plane_of(centre.filter, centre.z - centre.filter->z.before + frame, centre.channel);
}

SHARED double plane_at(Plane plane, int64_t y, int64_t x)
{
    const View *input = &plane.filter->input;
    int64_t row = filter_input_row(plane.filter, y);
    int64_t column = boundary_index(plane.filter->x.boundary, x, input->rect.columns);
    double value = plane.filter->fill;
    if (plane.held >= 0 && row >= 0 && column >= 0)
        value = element_load(view_row(input, plane.held, row), input->type, column * input->channels + plane.channel);
    return SUMMAND_OF(plane.filter->summand, value);
}

/* Cell `i` of a run, in the window of the output at y, x. */
SHARED double plane_in_run(Plane plane, int64_t y, int64_t x, CellRun run, int i)
{
    const Filter *filter = plane.filter;
    return plane_at(plane_in_window(plane, run.frame), y - filter->y.before + run.row + i,
                    x - filter->x.before + run.column);
}

SHARED bool plane_column_is_fill(Plane plane, int64_t x)
{
    return boundary_index(plane.filter->x.boundary, x, plane.filter->input.rect.columns) < 0;
}

/* One chain of fused multiply-adds from zero, in row-major order. */
SHARED double point_stencil(Plane plane, int64_t y, int64_t x)
{
    const Filter *filter = plane.filter;
    double sum = 0;
    for (int i = 0; i < filter->tap_count; i++) {
        Tap tap = filter->taps[i];
        double value = plane_at(plane_in_window(plane, tap.frame), y - filter->y.before + tap.row,
                                x - filter->x.before + tap.column);
        sum = real_fma(filter->input.type, tap.weight, value, sum);
    }
    if (!filter->source.data)
        return sum;
    return sum + element_load(filter_source_row(filter, plane.z - filter->output.rect.frame, y), filter->input.type,
                              x * filter->input.channels + plane.channel);
}

SHARED double point_integer_mean(Plane plane, int64_t y, int64_t x)
{
    const Filter *filter = plane.filter;
    int64_t sum = 0, cells = filter->divisor;
    for (int i = 0; i < filter->y.side; i++)
        for (int j = 0; j < filter->x.side; j++)
            sum += (int64_t)plane_at(plane, y - filter->y.before + i, x - filter->x.before + j);
    int64_t rest = modulo(sum, cells), mean = (sum - rest) / cells;
    return (double)(mean + (!filter->round_down && 2 * rest + (mean & 1) > cells));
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
    int side = filter->y.side, cut = box_cut(y, side);
    double sums[2] = {-0.0, -0.0};
    for (int n = 0; n < side; n++) {
        int64_t i = y - filter->y.before + (n < cut ? cut - 1 - n : n);
        sums[n >= cut] = real_round(filter->input.type, sums[n >= cut] + plane_at(plane, i, x));
    }
    return real_round(filter->input.type, sums[0] + sums[1]);
}

SHARED double point_sum_box(Plane plane, int64_t y, int64_t x)
{
    const Filter *filter = plane.filter;
    int side = filter->x.side, cut = box_cut(x, side);
    double sums[2] = {-0.0, -0.0};
    for (int n = 0; n < side; n++) {
        int64_t j = x - filter->x.before + (n < cut ? cut - 1 - n : n);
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
           cells = filter->divisor;
    return filter->input.type == TYPE_FLOAT32 ? mean_of_floats((float)sum, (float)cells, 1 / (float)cells)
                                              : mean_of_doubles(sum, cells, 1 / cells);
}

/* A chain down each column, and a chain across those. */
SHARED double point_gaussian(Plane plane, int64_t y, int64_t x)
{
    const Filter *filter = plane.filter;
    Type type = type_as_float(filter->input.type);
    double sum = 0;
    for (int j = 0; j < filter->x.side; j++) {
        int64_t column = x - filter->x.before + j;
        double down = 0;
        for (int i = 0; i < filter->y.side; i++)
            down = real_fma(type, element_load(filter->bells[0], type, i),
                            plane_at(plane, y - filter->y.before + i, column), down);
        sum = real_fma(type, element_load(filter->bells[1], type, j),
                       plane_column_is_fill(plane, column) ? filter_column_fill(filter) : down, sum);
    }
    return sum;
}

/* Three values, weighed 1 2 1. */
SHARED double sobel_smooth(Type type, double first, double middle, double last)
{
    return real_fma(type, 2, middle, real_round(type, first + last));
}

/* What one frame adds to a gradient. Each slope is the difference of two smoothed sides. */
typedef struct Slopes {
    double across, down, level;
} Slopes;

SHARED Slopes sobel_slopes(Type type, const double cells[9])
{
    double left = sobel_smooth(type, cells[0], cells[3], cells[6]),
           right = sobel_smooth(type, cells[2], cells[5], cells[8]);
    double above = sobel_smooth(type, cells[0], cells[1], cells[2]),
           below = sobel_smooth(type, cells[6], cells[7], cells[8]);
    Slopes slopes = {real_round(type, right - left), real_round(type, below - above),
                     sobel_smooth(type, above, sobel_smooth(type, cells[3], cells[4], cells[5]), below)};
    return slopes;
}

SHARED double sobel_of_volume(Type type, Slopes before, Slopes own, Slopes after)
{
    double in_frame = gradient_length(sobel_smooth(type, before.across, own.across, after.across),
                                      sobel_smooth(type, before.down, own.down, after.down));
    return gradient_length(in_frame, real_round(type, after.level - before.level));
}

SHARED Slopes point_slopes(Plane plane, int64_t y, int64_t x)
{
    double cells[9];
    for (int i = 0; i < 9; i++)
        cells[i] = plane_at(plane, y + i / 3 - 1, x + i % 3 - 1);
    return sobel_slopes(plane.filter->input.type, cells);
}

SHARED double point_sobel(Plane plane, int64_t y, int64_t x)
{
    Slopes own = point_slopes(plane, y, x);
    if (plane.filter->z.side == 1)
        return gradient_length(own.across, own.down);
    return sobel_of_volume(plane.filter->input.type, point_slopes(plane_in_window(plane, 0), y, x), own,
                           point_slopes(plane_in_window(plane, 2), y, x));
}

SHARED double point_extreme(Plane plane, int64_t y, int64_t x)
{
    const Filter *filter = plane.filter;
    double extreme = NAN;
    for (int n = 0; n < filter_run_count(filter); n++) {
        CellRun run = filter_run(filter, n);
        for (int i = 0; i < run.rows; i++) {
            double value = plane_in_run(plane, y, x, run, i);
            if (isnan(value) && !filter->omits_nan)
                return value;
            if (isnan(extreme))
                extreme = value;
            else if (!isnan(value))
                extreme = filter->kind == FILTER_ERODE ? lesser(extreme, value) : greater(extreme, value);
        }
    }
    return extreme;
}

/* Halves the range of keys that holds the percentile, and shrinks it to the window's own keys each time. */
SHARED double point_percentile(Plane plane, int64_t y, int64_t x)
{
    const Filter *filter = plane.filter;
    uint64_t low = 0, high = UINT64_MAX;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2, under = 0, over = UINT64_MAX;
        int count = 0, numbers = 0;
        for (int n = 0; n < filter_run_count(filter); n++) {
            CellRun run = filter_run(filter, n);
            for (int i = 0; i < run.rows; i++) {
                double value = plane_in_run(plane, y, x, run, i);
                if (isnan(value))
                    continue;
                uint64_t key = order_key(value);
                numbers++;
                count += key <= middle;
                under = key <= middle && key > under ? key : under;
                over = key > middle && key < over ? key : over;
            }
        }
        if (numbers < (filter->omits_nan ? 1 : filter_members(filter)))
            return NAN;
        if (count > filter_rank(filter, numbers))
            high = under;
        else
            low = over;
    }
    return order_value(low);
}

SHARED double point_value(Plane plane, int64_t y, int64_t x)
{
    if (filter_keeps_frame(plane.filter, plane.z) || filter_keeps(plane.filter, y, x))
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
    case FILTER_PERCENTILE:
        return point_percentile(plane, y, x);
    default:
        return point_extreme(plane, y, x);
    }
}

/* Computes and stores element `i` of an output row; `frame` and `row` count from the output view's start. */
SHARED void filter_point(const Filter *filter, int64_t frame, int64_t row, int64_t i)
{
    const View *output = &filter->output;
    int64_t y = output->rect.row + row, x = i / output->channels;
    Plane plane = plane_of(filter, output->rect.frame + frame, (int)(i % output->channels));
    element_store(view_row(output, frame, row), output->type, i, point_value(plane, y, x));
}

#endif
