/* verify for filters: each kernel on the host, one element and one iteration at a time. */
#ifndef OPS_FILTER_VERIFY_H
#define OPS_FILTER_VERIFY_H

#include "kernels/backend.h"

/* With a large window, only every so many pixels of a row are checked. */
int64_t reference_stride(const Filter *filter);
int64_t reference_scratch(const Filter *filter);

void reference_filter(const Filter *filter, int64_t stride, int threads);
void reference_weighing(const Weighing *weighing, int64_t stride);
/* Overwrites only the elements that are further from the direct sum than rounding explains. */
void reference_fourier(const FourierWork *work, int64_t stride, int threads);

#endif
