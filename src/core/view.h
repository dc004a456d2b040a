/* A rectangle of an array in memory. A view owns nothing. */
#ifndef CORE_VIEW_H
#define CORE_VIEW_H

#include "core/element.h"
#include "core/rect.h"

typedef struct View {
    char *data; /* the rectangle's first element */
    Type type;
    int channels;
    Rect rect;                   /* where it lies in the whole array */
    int64_t pitch, frame_stride; /* in bytes */
    bool on_device;
} View;

/* Elements in one row. */
SHARED int64_t view_samples(const View *view)
{
    return view->rect.columns * view->channels;
}

SHARED int64_t view_row_bytes(const View *view)
{
    return view_samples(view) * type_size(view->type);
}

/* What it takes without gaps. */
SHARED int64_t view_dense_bytes(const View *view)
{
    return view_row_bytes(view) * view->rect.rows * view->rect.frames;
}

SHARED bool view_is_dense(const View *view)
{
    return (view->rect.rows <= 1 || view->pitch == view_row_bytes(view)) &&
           (view->rect.frames <= 1 || view->frame_stride == view_row_bytes(view) * view->rect.rows);
}

/* `frame` and `row` count from the view's own start. */
SHARED char *view_row(const View *view, int64_t frame, int64_t row)
{
    return view->data + frame * view->frame_stride + row * view->pitch;
}

/* Whether every row starts on a 16-byte boundary, so that kernels may move it in vectors. */
SHARED bool view_is_aligned(const View *view)
{
    return ((uintptr_t)view->data | (uint64_t)view->pitch | (uint64_t)view->frame_stride) % 16 == 0;
}

/* Host memory without gaps, as files and messages hold it. */
View view_dense(void *data, Type type, int channels, Rect rect);
/* Device memory, with all but very short rows padded to be aligned. */
View view_padded(void *data, Type type, int channels, Rect rect);
/* The memory that view_padded needs, rounded up so that another view can follow it. */
int64_t view_padded_bytes(Type type, int channels, Rect rect);

/* `part` is in global coordinates and lies inside the view. */
View view_part(const View *view, Rect part);

/* Copies between two views of one size in host memory. */
void view_copy(const View *to, const View *from, int threads);
/* Whether a dense view in host memory holds a value from `low` to `high`. */
bool view_holds(const View *view, double low, double high, int threads);

#endif
