/* The parts of the HDF5 and netCDF-4 writers. */
#ifndef FORMATS_HDF5_OUTPUT_H
#define FORMATS_HDF5_OUTPUT_H

#include "formats/hdf5/base.h"
#include "formats/writer.h"

/* As a Writer's (place.c). */
bool hdf5_check_place(const char *path, const char *dataset, StoredId *replaced, Arena *arena);
bool hdf5_holds_only(const char *path, StoredArray *const *datasets, int count);

/* netCDF's dimensions and coordinates (scales.c). They are called within an HDF5_TURN, and return whether all went
 * well. */

/* It is a comment, since netCDF shows every attribute. */
#define OUR_COORDINATE "a coordinate that gpubatch wrote"

static inline bool hdf5_is_our_coordinate(hid_t location, const char *name)
{
    char comment[sizeof OUR_COORDINATE + 1] = "";
    H5Oget_comment_by_name(location, name, comment, sizeof comment, H5P_DEFAULT);
    return strcmp(comment, OUR_COORDINATE) == 0;
}

/* As a Writer's, which takes its own turn. It also keeps the variables of the file from losing a dimension. */
bool scales_check_place(const char *path, const char *dataset, StoredId *replaced, Arena *arena);
/* Before a variable is removed. */
bool scales_detach(hid_t file, const char *name);
/* Removes those that gpubatch wrote and no variable uses. */
bool scales_remove_unused(hid_t file, Arena *arena);
/* Gives a variable its dimensions and coordinates. Those that the file has already are shared. */
bool scales_attach(hid_t file, const StoredArray *array, Arena *arena);

#endif
