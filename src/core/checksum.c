#include "core/checksum.h"

static inline __attribute__((always_inline)) uint64_t add_up_elements(const char *row, int64_t count, int64_t size,
                                                                      uint64_t first)
{
    uint64_t sum = 0;
    for (int64_t i = 0; i < count; i++) {
        uint64_t bits = 0;
        memcpy(&bits, row + i * size, size);
        bits = (bits + (first + i) * UINT64_C(0x9e3779b97f4a7c15)) * UINT64_C(0xbf58476d1ce4e5b9);
        sum += bits ^ bits >> 31;
    }
    return sum;
}

uint64_t checksum_of_part(const ArrayInfo *info, const View *view, int threads)
{
    Rect rect = view->rect;
    int64_t count = rect.columns * info->channels, size = type_size(info->type);
    uint64_t sum = 0;
#pragma omp parallel for collapse(2) num_threads(threads) reduction(+ : sum) if (rect_pixels(rect) > MIB / 8)
    for (int64_t frame = 0; frame < rect.frames; frame++)
        for (int64_t row = 0; row < rect.rows; row++) {
            const char *data = view_row(view, frame, row);
            uint64_t first =
                (((rect.frame + frame) * info->rows + rect.row + row) * info->columns + rect.column) * info->channels;
            sum += size == 1   ? add_up_elements(data, count, 1, first)
                   : size == 2 ? add_up_elements(data, count, 2, first)
                   : size == 4 ? add_up_elements(data, count, 4, first)
                               : add_up_elements(data, count, 8, first);
        }
    return sum;
}

void hash_mix(uint64_t *hash, const void *data, int64_t bytes)
{
    const uint64_t prime = UINT64_C(0x100000001b3);
    for (int64_t i = 0; i < bytes; i++)
        *hash = (*hash ^ ((const unsigned char *)data)[i]) * prime;
}
