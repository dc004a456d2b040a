/* Stands in for the formats that need further libraries, so that a program without those can be timed as it starts. */
#include "formats/writer.h"

const Reader TIFF_READER, FITS_READER, JPEG_READER;
const Writer JPEG_WRITER;
