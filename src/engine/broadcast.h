/* Repeating a smaller array over a result, as NumPy does. A grey array also repeats over channels. */
#ifndef ENGINE_BROADCAST_H
#define ENGINE_BROADCAST_H

#include "core/array.h"
#include "core/view.h"
#include "kernels/broadcast_view.h"

/* Whether it is a vector, which we hold as a column, that lies along the result's columns or channels. */
bool broadcast_turns(const ArrayInfo *operand, Layout result);
/* The operand with the result's axes. */
ArrayInfo broadcast_align(const ArrayInfo *operand, Layout result);
/* The layout that has the axes of both. */
Layout broadcast_layout(Layout a, Layout b);
/* Grows the result's axes of length 1 to the operand's. False, with no change, if they do not go together. */
bool broadcast_widen(ArrayInfo *result, const ArrayInfo *operand);
bool broadcast_fits(const ArrayInfo *operand, const ArrayInfo *result);

/* What is read of the operand for this rectangle of the result. */
Rect broadcast_rect(const ArrayInfo *operand, const ArrayInfo *result, Rect rect);
/* The other way: all of the result that such a rectangle of the operand serves. */
Rect broadcast_cover(const ArrayInfo *operand, const ArrayInfo *result, Rect read);
/* `view` holds that rectangle. */
BroadcastView broadcast_view(const ArrayInfo *operand, const ArrayInfo *result, const View *view);

#endif
