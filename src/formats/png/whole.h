/*
 * A PNG's pixels, inflated in one piece and unfiltered here. Where they fit in memory that is several times faster
 * than libpng's rows. It is for files that are not interlaced, with samples of 8 or 16 bits.
 */
#ifndef FORMATS_PNG_WHOLE_H
#define FORMATS_PNG_WHOLE_H

#include "formats/source.h"

/* The memory that it takes. */
int64_t png_whole_bytes(const Source *source, int64_t row_bytes);
/* For the caller to free. NULL if anything at all is amiss, which libpng can then put into words. */
unsigned char *png_whole_inflate(const Source *source, int64_t row_bytes);
/* Undoes a row's filter, once for each row and in order. */
void png_whole_unfilter(unsigned char *whole, int64_t row, int64_t row_bytes, int pixel_bytes);
/* A row's samples, with the high byte first. */
unsigned char *png_whole_row(unsigned char *whole, int64_t row, int64_t row_bytes);

#endif
