/* The filters that the library lacks: those that gpubatch decodes itself, and where plug-ins for others are found. */
#ifndef FORMATS_HDF5_FILTERS_H
#define FORMATS_HDF5_FILTERS_H

#include "core/error.h"

#include <hdf5.h>

/* They take precedence over plug-ins. */
void hdf5_register_filters(void);
/* Whether each filter in the creation properties of the dataset `name` is at hand. */
bool hdf5_check_filters(hid_t creation, const char *name, Error *error);

#endif
