/* What the reader and the writer of TIFF share. */
#ifndef FORMATS_TIFF_TAGS_H
#define FORMATS_TIFF_TAGS_H

#include "core/axes.h"

/* The words of its placement are GeoTIFF's tags, under these names. */
#define TIFF_PLACEMENT "GeoTIFF"

static const struct GeoTag {
    const char *name;
    int tag;
    NumberType type;
} GEO_TAGS[] = {
    {"ModelPixelScale", 33550, {NUMBER_FLOAT, 8}},     {"ModelTiepoint", 33922, {NUMBER_FLOAT, 8}},
    {"ModelTransformation", 34264, {NUMBER_FLOAT, 8}}, {"GeoKeyDirectory", 34735, {NUMBER_UNSIGNED, 2}},
    {"GeoDoubleParams", 34736, {NUMBER_FLOAT, 8}},     {"GeoAsciiParams", 34737, {NUMBER_TEXT, 1}},
};

enum { MOST_PAGES = 1 << 20 };
enum { TAG_GDAL_METADATA = 42112, TAG_GDAL_NODATA = 42113 };

/* The frame axis that the samples of a pixel make, if they are not channels. */
#define BAND_AXIS "band"

/* The frame axes that ImageJ and OME know, in ImageJ's order. */
enum { HYPER_TIME, HYPER_Z, HYPER_CHANNEL, HYPER_COUNT };

static const struct HyperAxis {
    const char *name, *imagej_key;
    char letter;
} HYPER_AXES[] = {{"time", "frames", 'T'}, {"z", "slices", 'Z'}, {"channel", "channels", 'C'}};

#endif
