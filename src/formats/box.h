/* Parts of an array by all its dimensions, for files that keep those in another order or with gaps. */
#ifndef FORMATS_BOX_H
#define FORMATS_BOX_H

#include "core/axes.h"

/* Dimensions that the array lacks come last, with a count of 1. */
typedef struct Box {
    int64_t first[MAX_AXES], count[MAX_AXES];
} Box;

/* The box of as many of the rectangle's first frames as make one. Returns how many those are. */
int64_t box_of_frames(const Axes *axes, Rect rect, Box *box);
/* The least box that holds the rectangle. */
Box box_around(const Axes *axes, Rect rect);
/* Dimension i of the result is dimension order[i] of the box, for `count` of them. */
Box box_reordered(const Box *box, const int *order, int count);
int64_t box_elements(const Box *box);
/* The bytes from one place to the next along each dimension, in memory without gaps. */
void box_strides(const int64_t counts[MAX_AXES], int64_t size, int64_t strides[MAX_AXES]);

void box_copy(char *to, const int64_t to_strides[MAX_AXES], const char *from, const int64_t from_strides[MAX_AXES],
              const int64_t counts[MAX_AXES], int64_t size, int threads);
/* `from` holds box_reordered(box, order, count), and `to` gets the box. Neither has gaps. */
void box_restore_order(char *to, const char *from, const Box *box, const int *order, int count, int64_t size,
                       int threads);

#endif
