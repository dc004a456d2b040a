/* Selections of elements, and the mappings of a virtual dataset that are made of them. */
#ifndef FORMATS_HDF5_SELECT_H
#define FORMATS_HDF5_SELECT_H

#include "formats/hdf5/input.h"

/* A regular selection. */
typedef struct Lattice {
    hsize_t start[H5S_MAX_RANK], stride[H5S_MAX_RANK], count[H5S_MAX_RANK], block[H5S_MAX_RANK];
    int endless; /* the axis along which it has no limit, or -1 */
} Lattice;

/* A selection as plain numbers, in a hundredth of the memory that the library takes for one. */
typedef struct Selection {
    int64_t count;
    hsize_t *numbers; /* its lowest and highest corners, and then `count` lattices */
} Selection;

/* Elements of a virtual dataset, and as many of a source. They pair up in row-major order. */
struct Mapping {
    Selection to, from;
    const Storage *source;
};

/* Returns whether the selection is regular. */
bool lattice_read(Lattice *lattice, hid_t selection);
/* How many of an endless lattice's slices lie below `length`. */
hsize_t lattice_slices(const Lattice *lattice, hsize_t length);

/* These return a new space of the storage's shape, which the caller drops. */
hid_t select_box(const Storage *storage, const hsize_t *start, const hsize_t *count);
hid_t select_all(const Storage *storage);
/* The first `slices` of an endless lattice. */
hid_t select_slices(const Storage *storage, const Lattice *lattice, hsize_t slices);
hid_t select_kept(const Storage *storage, const Selection *selection);

/* `selection` is a hyperslab that is not empty. */
bool selection_keep(Selection *kept, hid_t selection, Arena *arena);
/* Whether its bounds overlap those corners. */
bool selection_meets(const Selection *selection, int axes, const hsize_t *lowest, const hsize_t *highest);

#endif
