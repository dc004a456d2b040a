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
