/* What `render` asks of a back end: counting values to find their percentiles, and painting them. */
#ifndef KERNELS_PICTURE_H
#define KERNELS_PICTURE_H

#include "core/view.h"
#include "kernels/order.h"

enum { SOUGHT = 4, DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS };

/* The search for SOUGHT order statistics of one frame's finite values, one digit of their order keys at a time. */
typedef struct Search {
    uint64_t prefixes[SOUGHT];      /* the digits found so far */
    int64_t counts[SOUGHT][DIGITS]; /* of the next digit. Of equal prefixes, only the first is counted. */
} Search;

typedef struct Histogram {
    View values;
    bool alpha;       /* the last channel is left out */
    int shift;        /* of the digit to count */
    Search *searches; /* one for each frame of the view */
} Histogram;

/* Where element `i` of a row is counted, as an index into all of `counts`, or -1. */
SHARED int histogram_place(const Histogram *histogram, const uint64_t *prefixes, const void *row, int64_t i)
{
    double value = element_load(row, histogram->values.type, i);
    if (!isfinite(value) || (histogram->alpha && (i + 1) % histogram->values.channels == 0))
        return -1;
    uint64_t digits = order_key(value) >> histogram->shift;
    for (int sought = 0; sought < SOUGHT; sought++)
        if (digits >> DIGIT_BITS == prefixes[sought])
            return sought * DIGITS + (int)(digits % DIGITS);
    return -1;
}

typedef struct Range {
    double low, high;
} Range;

typedef struct Painting {
    View input, output;
    int64_t rows[2], columns[2]; /* of the whole input and the whole output */
    int colours;                 /* the input's channels, without alpha */
    bool translucent;            /* the output's last channel is alpha */
    double opaque;               /* the input's alpha at full opacity */
    const Range *ranges;         /* on the device, one for each frame of the views */
    bool has_palette;
    uint32_t palette[256]; /* 0xRRGGBB */
} Painting;

/* The input cells [first, end) that output cell `i` covers, along an axis that goes from lengths[0] to lengths[1]. */
SHARED int64_t covered_first(const int64_t lengths[2], int64_t i)
{
    return lengths[0] == lengths[1] ? i : i * lengths[0] / lengths[1];
}

SHARED int64_t covered_end(const int64_t lengths[2], int64_t i)
{
    return lengths[0] == lengths[1] ? i + 1 : divide_up((i + 1) * lengths[0], lengths[1]);
}

/* How much of input cell `cell` it covers, in units that make this a whole number. */
SHARED double covered_share(const int64_t lengths[2], int64_t i, int64_t cell)
{
    if (lengths[0] == lengths[1])
        return 1;
    return (double)(least((i + 1) * lengths[0], (cell + 1) * lengths[1]) - greatest(i * lengths[0], cell * lengths[1]));
}

/* 0 at `low` and 1 at `high`, unclipped except for infinities. Halving first keeps the differences finite. */
SHARED double range_level(Range range, double value)
{
    if (range.low == range.high)
        return value > range.low ? 1 : value < range.low ? 0 : 0.5;
    double level = (value / 2 - range.low / 2) / (range.high / 2 - range.low / 2);
    return isinf(level) ? level > 0 : level;
}

/* `frame`, `row` and `column` count from the output view's start. */
SHARED void painting_point(const Painting *p, int64_t frame, int64_t row, int64_t column)
{
    const View *input = &p->input;
    int64_t out_y = p->output.rect.row + row, out_x = p->output.rect.column + column;
    int64_t bottom = covered_end(p->rows, out_y), left = covered_first(p->columns, out_x),
            right = covered_end(p->columns, out_x);
    double sums[4] = {0}, seen = 0, area = 0;
    for (int64_t y = covered_first(p->rows, out_y); y < bottom; y++)
        for (int64_t x = left; x < right; x++) {
            const char *line = view_row(input, frame, y - input->rect.row);
            int64_t first = (x - input->rect.column) * input->channels;
            double weight = covered_share(p->rows, out_y, y) * covered_share(p->columns, out_x, x);
            area += weight;
            for (int c = 0; c < input->channels; c++) {
                double value = element_load(line, input->type, first + c);
                weight *= isnan(value) ? 0 : c < p->colours ? 1 : fmin(fmax(value / p->opaque, 0.0), 1.0);
            }
            for (int c = 0; c < p->colours && weight > 0; c++)
                sums[c] += weight * range_level(p->ranges[frame], element_load(line, input->type, first + c));
            seen += weight;
        }
    uint8_t *out = (uint8_t *)view_row(&p->output, frame, row) + column * p->output.channels;
    for (int c = 0; c < p->colours; c++)
        element_store(out, TYPE_UINT8, c, 255 * (sums[c] / seen));
    uint32_t colour = p->palette[out[0]];
    for (int c = 0; c < 3 && p->has_palette; c++)
        out[c] = seen > 0 ? (uint8_t)(colour >> (16 - 8 * c)) : 0;
    if (p->translucent)
        element_store(out, TYPE_UINT8, p->output.channels - 1, 255 * (seen / area));
}

#endif
