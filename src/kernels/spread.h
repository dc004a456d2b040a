/* An array on the device, as seen from a larger result that it is broadcast over. */
#ifndef KERNELS_SPREAD_H
#define KERNELS_SPREAD_H

#include "core/element.h"

/* Strides are 0 along the axes that repeat. */
typedef struct Spread {
    const char *data;
    Type type;
    int64_t frame_stride, pitch;       /* in bytes */
    int column_stride, channel_stride; /* in elements */
} Spread;

/* Whether its rows hold the elements of a result with this many channels, one for one. */
SHARED bool spread_is_dense(const Spread *spread, int channels)
{
    return spread->column_stride == channels && spread->channel_stride == (channels > 1);
}

SHARED const char *spread_row(const Spread *spread, int64_t frame, int64_t row)
{
    return spread->data + frame * spread->frame_stride + row * spread->pitch;
}

SHARED double spread_at(const Spread *spread, int64_t frame, int64_t row, int64_t column, int channel)
{
    return element_load(spread_row(spread, frame, row), spread->type,
                        column * spread->column_stride + (int64_t)channel * spread->channel_stride);
}

#endif
