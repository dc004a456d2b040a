#include "engine/broadcast.h"

bool broadcast_turns(const ArrayInfo *operand, Layout result)
{
    return operand->layout == LAYOUT_VECTOR && layout_has_columns(result);
}

ArrayInfo broadcast_align(const ArrayInfo *operand, Layout result)
{
    ArrayInfo aligned = *operand;
    if (broadcast_turns(operand, result)) {
        aligned.rows = 1;
        if (layout_has_channels(result))
            aligned.channels = (int)least(operand->rows, INT32_MAX);
        else
            aligned.columns = operand->rows;
    }
    return aligned;
}

bool broadcast_fits(const ArrayInfo *operand, const ArrayInfo *result)
{
    ArrayInfo aligned = broadcast_align(operand, result->layout);
    return (aligned.frames == 1 || aligned.frames == result->frames) &&
           (aligned.rows == 1 || aligned.rows == result->rows) &&
           (aligned.columns == 1 || aligned.columns == result->columns) &&
           (aligned.channels == 1 || aligned.channels == result->channels);
}

Layout broadcast_layout(Layout a, Layout b)
{
    if (!layout_has_columns(a) && !layout_has_columns(b))
        return a == LAYOUT_SCALAR ? b : a;
    return layout_with(layout_has_frames(a) || layout_has_frames(b), layout_has_channels(a) || layout_has_channels(b));
}

bool broadcast_widen(ArrayInfo *result, const ArrayInfo *operand)
{
    ArrayInfo aligned = broadcast_align(operand, result->layout), wider = *result;
    wider.frames = wider.frames == 1 ? aligned.frames : wider.frames;
    wider.rows = wider.rows == 1 ? aligned.rows : wider.rows;
    wider.columns = wider.columns == 1 ? aligned.columns : wider.columns;
    wider.channels = wider.channels == 1 ? aligned.channels : wider.channels;
    if (wider.channels < 1 || wider.channels > MAX_CHANNELS || !broadcast_fits(operand, &wider))
        return false;
    *result = wider;
    return true;
}

Rect broadcast_rect(const ArrayInfo *operand, const ArrayInfo *result, Rect rect)
{
    ArrayInfo aligned = broadcast_align(operand, result->layout);
    Rect read = rect;
    if (aligned.frames == 1)
        read = rect_with_frames(read, 0, 1);
    if (aligned.rows == 1)
        read = rect_with_rows(read, 0, 1);
    if (aligned.columns == 1)
        read = rect_with_columns(read, 0, 1);
    if (!broadcast_turns(operand, result->layout))
        return read;
    return layout_has_channels(result->layout) ? array_rect(operand) : rect_transposed(read);
}

Rect broadcast_cover(const ArrayInfo *operand, const ArrayInfo *result, Rect read)
{
    ArrayInfo aligned = broadcast_align(operand, result->layout);
    Rect covered = broadcast_turns(operand, result->layout) ? rect_transposed(read) : read;
    if (aligned.frames == 1)
        covered = rect_with_frames(covered, 0, result->frames);
    if (aligned.rows == 1)
        covered = rect_with_rows(covered, 0, result->rows);
    return aligned.columns == 1 ? rect_with_columns(covered, 0, result->columns) : covered;
}

/* Short rows are not padded, so a column of single elements is also a row. */
BroadcastView broadcast_view(const ArrayInfo *operand, const ArrayInfo *result, const View *view)
{
    ArrayInfo aligned = broadcast_align(operand, result->layout);
    return (BroadcastView){.data = view->data,
                           .type = view->type,
                           .frame_stride = aligned.frames == 1 ? 0 : view->frame_stride,
                           .pitch = aligned.rows == 1 ? 0 : view->pitch,
                           .column_stride = aligned.columns == 1 ? 0 : aligned.channels,
                           .channel_stride = aligned.channels != 1};
}
