/* The text in which a TIFF tells ImageJ, OME's readers or tifffile how its pages make an array. */
#ifndef FORMATS_TIFF_DESCRIPTION_H
#define FORMATS_TIFF_DESCRIPTION_H

#include "formats/tiff/tags.h"

/* With `banded`, the frames are the planes of one page. ImageJ itself cannot open a BigTIFF. */
const char *tiff_describe(const ArrayInfo *info, bool banded, bool is_big, Arena *arena);

#endif
