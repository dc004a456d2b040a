#include "core/view.h"

enum { PAD_FROM_BYTES = 48, ROW_ALIGNMENT = 16, VIEW_ALIGNMENT = 256 };

View view_dense(void *data, Type type, int channels, Rect rect)
{
    View view = {.data = data, .type = type, .channels = channels, .rect = rect};
    view.pitch = view_row_bytes(&view);
    view.frame_stride = view.pitch * rect.rows;
    return view;
}

View view_padded(void *data, Type type, int channels, Rect rect)
{
    View view = view_dense(data, type, channels, rect);
    if (view.pitch >= PAD_FROM_BYTES)
        view.pitch = round_up(view.pitch, ROW_ALIGNMENT);
    view.frame_stride = view.pitch * rect.rows;
    view.on_device = true;
    return view;
}

int64_t view_padded_bytes(Type type, int channels, Rect rect)
{
    return round_up(view_padded(NULL, type, channels, rect).frame_stride * rect.frames, VIEW_ALIGNMENT);
}

View view_part(const View *view, Rect part)
{
    View result = *view;
    result.rect = part;
    if (view->data && !rect_is_empty(part))
        result.data = view_row(view, part.frame - view->rect.frame, part.row - view->rect.row) +
                      (part.column - view->rect.column) * view->channels * type_size(view->type);
    return result;
}

void view_copy(const View *to, const View *from, int threads)
{
    int64_t bytes = view_row_bytes(from), rows = from->rect.rows;
    if (to->pitch == bytes && from->pitch == bytes) {
        bytes *= rows;
        rows = 1;
    }
    const int64_t chunk = 256 * KIB;
    int64_t chunks = divide_up(bytes, chunk), lines = from->rect.frames * rows;
#pragma omp parallel for num_threads(threads) if (lines * bytes > 2 * chunk)
    for (int64_t i = 0; i < lines * chunks; i++) {
        int64_t frame = i / chunks / rows, row = i / chunks % rows, at = i % chunks * chunk;
        memcpy(view_row(to, frame, row) + at, view_row(from, frame, row) + at, least(chunk, bytes - at));
    }
}

/* The compiler turns this into vectors for a constant type. */
static inline __attribute__((always_inline)) int block_holds(const void *data, Type type, int64_t first, int64_t end,
                                                             double low, double high)
{
    int found = 0;
    int32_t lowest = (int32_t)fmax(ceil(low), INT32_MIN), highest = (int32_t)fmin(floor(high), INT32_MAX);
    for (int64_t i = first; i < end; i++) {
        int32_t value = type == TYPE_UINT8    ? ((const uint8_t *)data)[i]
                        : type == TYPE_UINT16 ? ((const uint16_t *)data)[i]
                        : type == TYPE_INT16  ? ((const int16_t *)data)[i]
                                              : ((const int32_t *)data)[i];
        found |= (value >= lowest) & (value <= highest);
    }
    return found;
}

static int part_holds(const View *view, int64_t first, int64_t end, double low, double high)
{
    if (type_is_float(view->type)) {
        int found = 0;
        for (int64_t i = first; i < end; i++) {
            double value = element_load(view->data, view->type, i);
            found |= (value >= low) & (value <= high);
        }
        return found;
    }
    if (!(low <= INT32_MAX && high >= INT32_MIN))
        return false;
    switch (view->type) {
    case TYPE_UINT8:
        return block_holds(view->data, TYPE_UINT8, first, end, low, high);
    case TYPE_UINT16:
        return block_holds(view->data, TYPE_UINT16, first, end, low, high);
    case TYPE_INT16:
        return block_holds(view->data, TYPE_INT16, first, end, low, high);
    default:
        return block_holds(view->data, TYPE_INT32, first, end, low, high);
    }
}

bool view_holds(const View *view, double low, double high, int threads)
{
    enum { PART = 65536 };
    int64_t count = rect_pixels(view->rect) * view->channels;
    int found = 0;
#pragma omp parallel for num_threads(threads) if (count > MIB) reduction(| : found)
    for (int64_t first = 0; first < count; first += PART)
        found |= part_holds(view, first, least(first + PART, count), low, high);
    return found;
}
