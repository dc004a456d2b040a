/* What the HDF5 reader and writer share. The library is not thread-safe; only the main thread calls it. */
#ifndef IO_HDF5_BASE_H
#define IO_HDF5_BASE_H

#include "io/source.h"

#include <hdf5.h>

/* Attributes of the datasets that gpubatch writes. */
#define ATTRIBUTE_LAYOUT "gpubatch_layout"
#define ATTRIBUTE_ALPHA "gpubatch_alpha"

/* Sets the error to the text, followed by the library's own reason for its last failure. Returns false. */
bool hdf5_fail(Error *error, const char *format, ...) PRINTF_LIKE(2, 3);

/* Closes an identifier of any kind that was only read. A negative one is passed over. */
void hdf5_drop(hid_t id);

hid_t hdf5_native_type(Type type);

bool hdf5_has_attribute(hid_t object, const char *name);
/* Empty if the attribute is missing or not text. */
Label hdf5_text_attribute(hid_t object, const char *name);
/* Returns how many numbers the attribute holds: 0 if it is missing, -1 if it is not up to `capacity` numbers. */
int hdf5_number_attribute(hid_t object, const char *name, double *values, int capacity);

/* The file that really holds the object, which differs behind an external link. */
const char *hdf5_file_of(hid_t object, Arena *arena);
bool hdf5_identify(hid_t object, StoredId *id, Arena *arena);

/* The paths of a file's arrays of numbers, in the arena. Returns how many. */
int hdf5_list_arrays(hid_t file, const char ***paths, Arena *arena);

#endif
