#include "core/spaced.h"
#include "cpu/kernels/common.h"

/* Where each pixel of a row comes from another cache line, the next rows use the rest of those lines. */
enum { CACHE_LINE = 64, BLOCK_ROWS = 32, NARROW_BLOCK = 128, WIDE_BLOCK = 8192 };

static void copy_run(const Rearranging *work, char *to, const char *from, int64_t count)
{
    int64_t size = type_size(work->output.type), pixel = work->output.channels * size;
    int64_t stride = work->digits[work->digit_count - 1].stride;
    if (stride == pixel && work->channels == work->output.channels &&
        (work->channels == 1 || work->channel_stride == size)) {
        memcpy(to, from, count * pixel);
        return;
    }
    for (int channel = 0; channel < work->channels; channel++, to += size, from += work->channel_stride)
        copy_spaced(to, pixel, from, stride, count, size);
}

static void copy_stretch(const Rearranging *work, int64_t frame, int64_t row, int64_t column, int64_t end)
{
    const View *to = &work->output;
    while (column < end) {
        PixelRun run = rearranging_run(work, frame, row, column);
        int64_t count = least(run.count, end - column), at = column * to->channels + work->first_channel;
        copy_run(work, view_row(to, frame, row) + at * type_size(to->type), run.first, count);
        column += count;
    }
}

void KERNEL(rearrange)(Device *device, const Rearranging *work)
{
    Rect rect = work->output.rect;
    int64_t stride = work->digits[work->digit_count - 1].stride, lines = rect.frames * rect.rows;
    int64_t width = stride > CACHE_LINE || stride < -CACHE_LINE ? NARROW_BLOCK : WIDE_BLOCK;
#pragma omp parallel for collapse(2) num_threads(threads_for(device, &work->output))
    for (int64_t top = 0; top < lines; top += BLOCK_ROWS)
        for (int64_t left = 0; left < rect.columns; left += width)
            for (int64_t line = top; line < least(top + BLOCK_ROWS, lines); line++)
                copy_stretch(work, line / rect.rows, line % rect.rows, left, least(left + width, rect.columns));
}
