/* Repeating a smaller array over a result, as NumPy does. A grey array also repeats over channels. */
#ifndef OPS_BROADCAST_H
#define OPS_BROADCAST_H

#include "core/array.h"
#include "core/view.h"
#include "kernels/broadcast_view.h"

/* The operand with the result's axes: a vector, which we hold as a column, lies along the result's last axis. */
ArrayInfo broadcast_align(const ArrayInfo *operand, Layout result);
/* The layout that has the axes of both. */
Layout broadcast_layout(Layout a, Layout b);
/* Grows the result's axes of length 1 to the operand's. False, with no change, if they do not go together. */
bool broadcast_widen(ArrayInfo *result, const ArrayInfo *operand);
bool broadcast_fits(const ArrayInfo *operand, const ArrayInfo *result);

/* What is read of the operand for this rectangle of the result. */
Rect broadcast_rect(const ArrayInfo *operand, const ArrayInfo *result, Rect rect);
/* `view` holds that rectangle. */
BroadcastView broadcast_view(const ArrayInfo *operand, const ArrayInfo *result, const View *view);

#endif
