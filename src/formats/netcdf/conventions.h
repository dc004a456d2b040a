/* What the attributes of netCDF and CF mean, in a classic file and in HDF5 alike. */
#ifndef FORMATS_NETCDF_CONVENTIONS_H
#define FORMATS_NETCDF_CONVENTIONS_H

#include "formats/values.h"

#define MOST_COORDINATE_BYTES (256 * MIB)

/* The attributes of a variable that the functions below look at, and then NULL. */
extern const char *const NETCDF_ATTRIBUTES[];

/* What a cell of this type holds if it was never written and there is no _FillValue: as a double, and as 64 bits. */
double netcdf_default_fill(NumberType type, uint64_t *word);
/* Changes the source's type if it must. With `fills`, the default fill value counts as missing. */
bool netcdf_read_packing(Decoder *decoder, Source *source, NumberType stored, Attributes attributes, bool fills,
                         Error *error);

/* By its name, or by the attributes of its coordinates. */
typedef enum DimensionKind {
    DIMENSION_UNNAMED,
    DIMENSION_HORIZONTAL,
    DIMENSION_CHANNELS,
    DIMENSION_OTHER
} DimensionKind;
DimensionKind netcdf_dimension_kind(const char *name, Attributes of_coordinates);
/* For a variable with three dimensions or more. It may warn. */
LastAxis netcdf_last_axis(Source *source, const Axes *axes, const DimensionKind *kinds);

/* Those that still hold for the values once they are read. */
Attributes netcdf_lasting_attributes(const Source *source, Attributes attributes);
/* The variables that `coordinates` and `grid_mapping` name, and then NULL. */
const char **netcdf_related_names(Attributes attributes, Arena *arena);

/* Whether it is one of the names in such an attribute. */
bool netcdf_is_among(const char *names, const char *name);

/* Another variable of the file, without its values. */
typedef struct Variable {
    const char *name;
    int count;
    Dimension dimensions[MAX_COORDINATE_AXES];
    NumberType type;
    Attributes attributes;
} Variable;

/*
 * Makes it a coordinate of the axes, if it lies along them. Returns the memory for its values, which the caller fills,
 * or NULL.
 */
void *netcdf_add_coordinate(Source *source, Axes *axes, const Variable *variable);

#endif
