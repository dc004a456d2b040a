/* HDF5 output. One process lays datasets out; any process may then write their bytes in place. */
#ifndef IO_HDF5_WRITE_H
#define IO_HDF5_WRITE_H

#include "io/source.h"

typedef struct DatasetPlan {
    const char *name;
    ArrayInfo info;
    int64_t offset; /* of its values, set by hdf5_lay_out */
} DatasetPlan;

/*
 * Whether `dataset` can be written into the existing file without harm to anything else.
 * `replaced` becomes the array that now has that name, or all zero.
 */
bool hdf5_check_place(const char *path, const char *dataset, StoredId *replaced, Arena *arena);

/* Adds the datasets to the file at `path`, which is empty or HDF5, replacing any of the same name. */
bool hdf5_lay_out(const char *path, const char *label, DatasetPlan *const *datasets, int count, const char *job,
                  Error *error);

#endif
