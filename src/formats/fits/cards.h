/* What the reader and the writer of FITS share. */
#ifndef FORMATS_FITS_CARDS_H
#define FORMATS_FITS_CARDS_H

#include "core/axes.h"

/* The words of its placement are whole cards, each under its keyword. */
#define FITS_PLACEMENT "FITS"

enum { CARD_BYTES = 80, FITS_BLOCK_BYTES = 2880, NOT_OF_COORDINATES = -1 };

/* The last axis that a keyword of the world coordinates speaks of, from 1; 0 if it is about them all. */
int fits_axis_of_keyword(const char *keyword);

#endif
