#include "cpu/kernels/common.h"

enum { SIDE = 32 };

INLINE void transpose_block(const View *to, const View *from, int64_t frame, int64_t top, int64_t left, int64_t pixel)
{
    for (int64_t y = top; y < least(top + SIDE, to->rect.rows); y++) {
        char *out = view_row(to, frame, y);
        const char *in = view_row(from, frame, 0) + y * pixel;
        for (int64_t x = left, end = least(left + SIDE, to->rect.columns), pitch = from->pitch; x < end; x++)
            memcpy(out + x * pixel, in + x * pitch, pixel);
    }
}

void KERNEL(transpose)(Device *device, const View *to, const View *from)
{
    int64_t pixel = to->channels * type_size(to->type);
#pragma omp parallel for collapse(3) num_threads(threads_for(device, to))
    for (int64_t frame = 0; frame < to->rect.frames; frame++)
        for (int64_t top = 0; top < to->rect.rows; top += SIDE)
            for (int64_t left = 0; left < to->rect.columns; left += SIDE) {
                if (pixel == 4)
                    transpose_block(to, from, frame, top, left, 4);
                else if (pixel == 8)
                    transpose_block(to, from, frame, top, left, 8);
                else
                    transpose_block(to, from, frame, top, left, pixel);
            }
}
