/* Opening a FITS file with CFITSIO, and finding an image in it. */
#ifndef FORMATS_FITS_FILE_H
#define FORMATS_FITS_FILE_H

#include "formats/box.h"
#include "formats/source.h"

#include <fitsio.h>

/* Threads take turns at a library that was not built to be reentrant. A turn holds to the end of its block. */
#define FITS_TURN __attribute__((cleanup(fits_end_turn), unused)) bool turn = fits_take_turn()
bool fits_take_turn(void);
void fits_end_turn(const bool *turn);

/* NULL on failure. */
fitsfile *fits_open_source(const Source *source, Error *error);
void fits_drop(fitsfile *file);
/* Sets the error for a status of the library. Returns false. */
bool fits_fail(const Source *source, int status, Error *error);

/* Moves to the image that the source names, or else to the file's own, and completes the name. */
bool fits_find_image(fitsfile *file, Source *source, Error *error);
int fits_list(Source *source, const char ***names);

/* The library divides by the size of a tile as soon as it meets the header at this offset. */
bool fits_header_is_safe(const Source *source, int64_t offset);
/* It trusts the lengths in a tile, and inflates an endless gzip stream for ever. `lengths` are those of a tile. */
bool fits_tiles_are_safe(fitsfile *file, const Source *source, const Axes *axes, const int64_t *lengths,
                         const Box *box);

#endif
