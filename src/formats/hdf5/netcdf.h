/* How netCDF-4 keeps its variables and dimensions in HDF5. All of it is called within an HDF5_TURN. */
#ifndef FORMATS_HDF5_NETCDF_H
#define FORMATS_HDF5_NETCDF_H

#include "formats/hdf5/base.h"
#include "formats/source_files.h"

#define DIMENSION_NUMBER "_Netcdf4Dimid"
#define BARE_DIMENSION "This is a netCDF dimension but not a netCDF variable"

/* h5py's dimension scales alone do not make one. */
bool netcdf_is_variable(hid_t dataset);
/* Whether it is the empty dataset that stands for a dimension without coordinates. */
bool netcdf_is_bare_dimension(hid_t dataset);

/* A variable with a dimension's name that is not its coordinates is stored under another. Both may return `path`. */
const char *netcdf_stored_path(hid_t file, const char *path, Arena *arena);
const char *netcdf_shown_path(const char *path, Arena *arena);

/* Keeps those of a netCDF file's variables that are not the coordinates, bounds or grid mapping of another. */
int netcdf_leave_out_coordinates(hid_t file, const char **paths, int count, Arena *arena);

/* An unlimited dimension is as long as the longest variable on it. Returns whether that raised any of the lengths. */
bool netcdf_extend_lengths(hid_t variable, const SourceFile *file, hsize_t *lengths, Error *error);

/* The dataset that stands for an axis's dimension, which the caller drops. Negative if there is none. */
hid_t netcdf_open_dimension(hid_t variable, int axis);
bool hdf5_is_scale(hid_t dataset);
/* Calls `visit` for each dataset of the object's file, until it returns true. */
void hdf5_visit_datasets(hid_t object, bool (*visit)(hid_t dataset, void *data), void *data);

/* The variable's fill value as an `element`, in the arena. */
void *netcdf_fill(hid_t variable, hid_t element, Arena *arena);

#endif
