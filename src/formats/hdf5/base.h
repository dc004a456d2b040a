/* What the HDF5 reader and writer share. */
#ifndef FORMATS_HDF5_BASE_H
#define FORMATS_HDF5_BASE_H

#include "formats/source.h"

#include <hdf5.h>

/* Attributes of the datasets that gpubatch writes. */
#define ATTRIBUTE_LAYOUT "gpubatch_layout"
#define ATTRIBUTE_ALPHA "gpubatch_alpha"
#define ATTRIBUTE_STAMP "gpubatch_stamp"
#define ATTRIBUTE_LABELS "DIMENSION_LABELS"
/* And of a checkpoint's root: its format version, and its state. */
#define ATTRIBUTE_CHECKPOINT "gpubatch_checkpoint"
#define ATTRIBUTE_STATE "gpubatch_state"

/*
 * The library need not be thread-safe, so threads take turns. Each function that the rest of the program calls starts
 * with HDF5_TURN, which holds to the end of its block. Turns do not nest.
 */
#define HDF5_TURN __attribute__((cleanup(hdf5_end_turn), unused)) bool turn = hdf5_take_turn()
bool hdf5_take_turn(void);
void hdf5_end_turn(const bool *turn);

/* Sets the error to the text, followed by the library's own reason for its last failure. Returns false. */
bool hdf5_fail(Error *error, const char *format, ...) PRINTF_LIKE(2, 3);

/* Closes an identifier of any kind that was only read. A negative one is passed over. */
void hdf5_drop(hid_t id);

hid_t hdf5_native_type(NumberType type);
/* Of any size. Whatever is not a number counts as text. */
NumberType hdf5_stored_type(hid_t type);

bool hdf5_has_attribute(hid_t object, const char *name);
/* Empty if the attribute is missing or not text. */
Label hdf5_text_attribute(hid_t object, const char *name);
/* Returns how many numbers the attribute holds: 0 if it is missing, -1 if it is not up to `capacity` numbers. */
int hdf5_number_attribute(hid_t object, const char *name, double *values, int capacity);

/* The file that really holds the object, which differs behind an external link. */
const char *hdf5_file_of(hid_t object, Arena *arena);
/* The object at `path` from `location`, without opening it. */
bool hdf5_identify(hid_t location, const char *path, ObjectId *id);

/* Whether a dataset's creation properties set a fill value. */
bool hdf5_has_own_fill(hid_t creation);
/* That value as an `element`, in the arena, or NULL. */
void *hdf5_own_fill(hid_t creation, hid_t element, Arena *arena);

/* The paths of a file's arrays of numbers, in the arena. Returns how many. */
int hdf5_list_arrays(hid_t file, const char ***paths, Arena *arena);

#endif
