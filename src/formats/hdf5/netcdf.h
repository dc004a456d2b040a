/* How netCDF-4 keeps its variables and dimensions in HDF5. All of it is called within an HDF5_TURN. */
#ifndef FORMATS_HDF5_NETCDF_H
#define FORMATS_HDF5_NETCDF_H

#include "formats/hdf5/base.h"
#include "formats/source_files.h"

/* h5py's dimension scales alone do not make one. */
bool netcdf_is_variable(hid_t dataset);
/* Whether it is the empty dataset that stands for a dimension without coordinates. */
bool netcdf_is_bare_dimension(hid_t dataset);

/* A variable with a dimension's name that is not its coordinates is stored under another. Both may return `path`. */
const char *netcdf_stored_path(hid_t file, const char *path, Arena *arena);
const char *netcdf_shown_path(const char *path, Arena *arena);

/* An unlimited dimension is as long as the longest variable on it. Returns whether that raised any of the lengths. */
bool netcdf_extend_lengths(hid_t variable, const SourceFile *file, hsize_t *lengths, Error *error);

/* By its name, or by the attributes of its coordinates. */
typedef enum DimensionKind {
    DIMENSION_UNNAMED,
    DIMENSION_HORIZONTAL,
    DIMENSION_CHANNELS,
    DIMENSION_OTHER
} DimensionKind;
DimensionKind netcdf_dimension_kind(hid_t variable, int axis);

/* What a cell of this type holds if it was never written and there is no _FillValue: as a double, and as 64 bits. */
double netcdf_default_fill(hid_t type, uint64_t *word);
/* The variable's fill value as an `element`, in the arena. */
void *netcdf_fill(hid_t variable, hid_t element, Arena *arena);

#endif
