/* PNG's row filters, applied. */
#ifndef FORMATS_PNG_ROW_FILTER_H
#define FORMATS_PNG_ROW_FILTER_H

#include "core/view.h"

/*
 * Writes the filter's number, and the residues of row `y` with the high byte first. Unless the row starts the image,
 * the one above it lies just before it. `spare` is room for a row.
 */
void png_filter_row(unsigned char *out, int filter, const View *rows, int64_t y, unsigned char *spare);

#endif
