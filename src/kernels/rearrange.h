/* Copying pixels from places that the digits of their row-major index give. */
#ifndef KERNELS_REARRANGE_H
#define KERNELS_REARRANGE_H

#include "core/view.h"

enum { MAX_DIGITS = 7 };

/* Each step moves `stride` bytes. Values below `start` lie past the input's end, and so `jump` bytes further. */
typedef struct Digit {
    int64_t length, stride, start, jump;
} Digit;

typedef struct Rearranging {
    View output;
    int first_channel, channels; /* of the output, that are written */
    int64_t rows, columns;       /* of the whole result, in which the pixels are numbered */
    const char *input;
    int64_t origin, channel_stride; /* in bytes */
    int digit_count;                /* at least one; the last changes fastest */
    Digit digits[MAX_DIGITS];
} Rearranging;

/* Pixels that lie the last digit's stride apart. */
typedef struct PixelRun {
    const char *first;
    int64_t count;
} PixelRun;

/* Places count from the output view's start. The run may go on beyond its row. */
SHARED PixelRun rearranging_run(const Rearranging *work, int64_t frame, int64_t row, int64_t column)
{
    const Rect *rect = &work->output.rect;
    int64_t index = ((rect->frame + frame) * work->rows + rect->row + row) * work->columns + rect->column + column;
    int64_t offset = work->origin, count = 0;
    for (int i = work->digit_count - 1; i >= 0; i--) {
        const Digit *digit = &work->digits[i];
        int64_t rest = i > 0 ? index / digit->length : 0, value = index - rest * digit->length;
        offset += value * digit->stride + (value < digit->start ? digit->jump : 0);
        if (i == work->digit_count - 1)
            count = (value < digit->start ? digit->start : digit->length) - value;
        index = rest;
    }
    PixelRun run = {work->input + offset, count};
    return run;
}

#endif
