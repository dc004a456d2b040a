/* HDF5's attributes as ours. All of it is called within an HDF5_TURN. */
#ifndef FORMATS_HDF5_ATTRIBUTES_H
#define FORMATS_HDF5_ATTRIBUTES_H

#include "formats/hdf5/base.h"

/* The nearest type that Numbers can have. */
NumberType hdf5_plain_type(hid_t type);

/*
 * Those with these names, which end with NULL; or without names, the first few dozen. One that is very long, or neither
 * numbers nor one text, is given as empty text.
 */
Attributes hdf5_read_attributes(hid_t object, const char *const *names, Arena *arena);
/* Text is of a fixed length, which is what netCDF calls char. */
bool hdf5_write_attribute(hid_t object, const char *name, Numbers value);
/* As text of variable length, or with a `count` above 0 as a list of them. */
bool hdf5_write_texts(hid_t object, const char *name, const char *const *texts, int count);

#endif
