/*
 * One pixel of a resized array. Weights are whole numbers over a power of two, so that sums of integers are exact and
 * no sum overflows. Each column is summed downwards in float64, and then those sums from left to right.
 */
#ifndef KERNELS_RESIZE_H
#define KERNELS_RESIZE_H

#include "core/view.h"

enum { MOST_RESIZED_CHANNELS = 4 };

typedef enum Interpolation { INTERPOLATION_AREA, INTERPOLATION_LINEAR, INTERPOLATION_NEAREST } Interpolation;

/* Along one axis, every `from` places of the input become `to` places. */
typedef struct Ratio {
    Interpolation interpolation;
    int64_t from, to;
    int64_t length; /* of the input */
    double unit;    /* of the weights */
} Ratio;

/* The places [first, end) that make one of the result. No weight is zero. */
typedef struct Footprint {
    int64_t first, end;
    double head, middle, tail;
} Footprint;

typedef struct Resizing {
    View input, output;
    Ratio rows, columns;
    double divisor;
    bool weighs, unweighs; /* colours are multiplied by alpha before, and divided by its sum after */
} Resizing;

/* The sum of a footprint's weights, in units. */
SHARED int64_t ratio_total(const Ratio *ratio)
{
    if (ratio->interpolation == INTERPOLATION_AREA)
        return ratio->from;
    return ratio->interpolation == INTERPOLATION_LINEAR ? 2 * ratio->to : 1;
}

SHARED Footprint ratio_footprint(const Ratio *ratio, int64_t place)
{
    int64_t from = ratio->from, to = ratio->to, first = 0, last = 0, head = 1, tail = 1;
    if (ratio->interpolation == INTERPOLATION_AREA) {
        int64_t start = place * from, end = start + from;
        first = to == 1 ? start : start / to;
        last = to == 1 ? end - 1 : (end - 1) / to;
        head = least((first + 1) * to, end) - start;
        tail = end - last * to;
    } else if (ratio->interpolation == INTERPOLATION_LINEAR) {
        int64_t centre = clamp((2 * place + 1) * from - to, 0, (ratio->length - 1) * 2 * to);
        first = centre / (2 * to);
        tail = centre - first * 2 * to;
        head = 2 * to - tail;
        last = first + (tail > 0);
    } else {
        first = last = (2 * place + 1) * from / (2 * to);
    }
    Footprint footprint = {first, last + 1, (double)head * ratio->unit, (double)to * ratio->unit,
                           (double)tail * ratio->unit};
    return footprint;
}

SHARED double footprint_weight(const Footprint *footprint, int64_t place)
{
    return place == footprint->first     ? footprint->head
           : place + 1 == footprint->end ? footprint->tail
                                         : footprint->middle;
}

SHARED double resizing_finish(const Resizing *work, const double *sums, int channel, int channels)
{
    if (!work->unweighs || channel == channels - 1)
        return sums[channel] / work->divisor;
    return sums[channels - 1] == 0 ? 0 : sums[channel] / sums[channels - 1];
}

/* Places count from the output view's start. The input's type and channels are arguments, so that they can be fixed. */
SHARED void resizing_point(const Resizing *work, Type type, int channels, int64_t frame, int64_t row, int64_t column)
{
    const View *input = &work->input, *output = &work->output;
    Footprint down = ratio_footprint(&work->rows, output->rect.row + row);
    Footprint across = ratio_footprint(&work->columns, output->rect.column + column);
    double sums[MOST_RESIZED_CHANNELS] = {-0.0, -0.0, -0.0, -0.0};
    for (int64_t x = across.first; x < across.end; x++) {
        double parts[MOST_RESIZED_CHANNELS] = {-0.0, -0.0, -0.0, -0.0};
        int64_t at = (x - input->rect.column) * channels;
        for (int64_t y = down.first; y < down.end; y++) {
            const char *line = view_row(input, frame, y - input->rect.row);
            for (int c = 0; c < channels; c++) {
                double value = element_load(line, type, at + c);
                if (c < channels - 1 && work->weighs)
                    value *= element_load(line, type, at + channels - 1);
                parts[c] += footprint_weight(&down, y) * value;
            }
        }
        for (int c = 0; c < channels; c++)
            sums[c] += footprint_weight(&across, x) * parts[c];
    }
    for (int c = 0; c < channels; c++)
        element_store(view_row(output, frame, row), output->type, column * channels + c,
                      resizing_finish(work, sums, c, channels));
}

#endif
