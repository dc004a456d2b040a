/* What an HDF5 output or a checkpoint records of how it was made. */
#ifndef FORMATS_HDF5_RECORD_H
#define FORMATS_HDF5_RECORD_H

#include "formats/writer.h"

enum { CHECKPOINT_FORMAT_VERSION = 1 };

/* As a Writer's. */
Label hdf5_read_stamp(const Reader *reader, const char *path, const char *name);
bool hdf5_change_stamp(const char *path, const char *name, const char *stamp);
/* A checkpoint's state, in the arena. Refuses any other file, and a format that is too new. */
char *record_read_state(const char *path, Arena *arena);

#endif
