/* What the first bytes of an HDF5 file say, without the library. */
#ifndef FORMATS_HDF5_SIGNATURE_H
#define FORMATS_HDF5_SIGNATURE_H

#include <stdbool.h>

bool hdf5_has_signature(int fd);

typedef enum Holder { HOLDER_NONE, HOLDER_PLAIN, HOLDER_SWMR } Holder;

/* Who has the file open for writing, or died with it open, as far as the file says. */
Holder hdf5_holder_of(int fd);

#endif
