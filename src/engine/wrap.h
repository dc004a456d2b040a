/*
 * Rectangles that run past the ends of an array. Its frames, rows and columns are taken to repeat for ever, so that a
 * tile and the halo that `boundary = wrap` gives it are one rectangle. `whole` is the array.
 */
#ifndef ENGINE_WRAP_H
#define ENGINE_WRAP_H

#include "core/view.h"

/* A rectangle falls into pieces where it crosses the ends. They are numbered in storage order. */
int wrap_count(Rect rect, Rect whole);
/* In the rectangle's own numbering. Empty past the last. */
Rect wrap_piece(Rect rect, Rect whole, int index);
/* The pixels of the array that a piece stands for. */
Rect wrap_real(Rect piece, Rect whole);

/*
 * The least rectangle that holds `held`, which may be empty, and some repeat of `wanted`. That is no larger than the
 * array, so the result is at most twice as long each way.
 */
Rect wrap_cover(Rect held, Rect wanted, Rect whole);
/* The repeat of `wanted` that lies in `held`. There must be one. */
Rect wrap_find(Rect held, Rect wanted, Rect whole);
/* The same as a part of a view, numbered as `wanted` is. */
View wrap_view(const View *held, Rect wanted, Rect whole);

#endif
