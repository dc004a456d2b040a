/* An array on the device, as seen from a larger result that it is broadcast over. */
#ifndef KERNELS_BROADCAST_VIEW_H
#define KERNELS_BROADCAST_VIEW_H

#include "core/element.h"

/* Strides are 0 along the axes that repeat. */
typedef struct BroadcastView {
    const char *data;
    Type type;
    int64_t frame_stride, pitch;       /* in bytes */
    int column_stride, channel_stride; /* in elements */
} BroadcastView;

/* Whether its rows hold the elements of a result with this many channels, one for one. */
SHARED bool broadcast_is_dense(const BroadcastView *view, int channels)
{
    return view->column_stride == channels && view->channel_stride == (channels > 1);
}

SHARED const char *broadcast_row(const BroadcastView *view, int64_t frame, int64_t row)
{
    return view->data + frame * view->frame_stride + row * view->pitch;
}

SHARED double broadcast_at(const BroadcastView *view, int64_t frame, int64_t row, int64_t column, int channel)
{
    return element_load(broadcast_row(view, frame, row), view->type,
                        column * view->column_stride + (int64_t)channel * view->channel_stride);
}

#endif
