#include "formats/hdf5/select.h"

#include <stdlib.h>

/* The rows of numbers, each with one for every axis, in a Selection's bounds and in each of its lattices. */
enum { BOUND_ROWS = 2, LATTICE_ROWS = 4 };

bool lattice_read(Lattice *lattice, hid_t selection)
{
    lattice->endless = -1;
    if (H5Sget_select_type(selection) != H5S_SEL_HYPERSLABS || H5Sis_regular_hyperslab(selection) <= 0 ||
        H5Sget_regular_hyperslab(selection, lattice->start, lattice->stride, lattice->count, lattice->block) < 0)
        return false;
    for (int i = 0; i < H5Sget_simple_extent_ndims(selection); i++)
        if (lattice->count[i] == H5S_UNLIMITED || lattice->block[i] == H5S_UNLIMITED)
            lattice->endless = i;
    return true;
}

hsize_t lattice_slices(const Lattice *lattice, hsize_t length)
{
    int axis = lattice->endless;
    hsize_t room = length > lattice->start[axis] ? length - lattice->start[axis] : 0;
    hsize_t stride = lattice->stride[axis], block = lattice->block[axis];
    if (block == H5S_UNLIMITED)
        return room;
    return room / stride * block + (room % stride < block ? room % stride : block);
}

static hid_t select_none(const Storage *storage)
{
    hid_t space = H5Screate_simple(storage->axes, storage->lengths, NULL);
    H5Sselect_none(space);
    return space;
}

hid_t select_box(const Storage *storage, const hsize_t *start, const hsize_t *count)
{
    hid_t space = select_none(storage);
    H5Sselect_hyperslab(space, H5S_SELECT_SET, start, NULL, count, NULL);
    return space;
}

hid_t select_all(const Storage *storage)
{
    static const hsize_t ORIGIN[H5S_MAX_RANK];
    return select_box(storage, ORIGIN, storage->lengths);
}

hid_t select_slices(const Storage *storage, const Lattice *lattice, hsize_t slices)
{
    int axis = lattice->endless;
    hid_t space = select_none(storage);
    Lattice part = *lattice;
    part.count[axis] = slices / lattice->block[axis];
    if (part.count[axis] > 0)
        H5Sselect_hyperslab(space, H5S_SELECT_SET, part.start, part.stride, part.count, part.block);
    part.start[axis] += part.count[axis] * part.stride[axis];
    part.count[axis] = 1;
    part.block[axis] = slices % lattice->block[axis];
    if (part.block[axis] > 0)
        H5Sselect_hyperslab(space, H5S_SELECT_OR, part.start, part.stride, part.count, part.block);
    return space;
}

hid_t select_kept(const Storage *storage, const Selection *selection)
{
    hid_t space = select_none(storage);
    int64_t axes = storage->axes;
    for (int64_t i = 0; i < selection->count; i++) {
        const hsize_t *rows = selection->numbers + (BOUND_ROWS + i * LATTICE_ROWS) * axes;
        H5Sselect_hyperslab(space, H5S_SELECT_OR, rows, rows + axes, rows + 2 * axes, rows + 3 * axes);
    }
    return space;
}

static void keep_lattice(const Selection *kept, int64_t index, int axes, const Lattice *lattice)
{
    const hsize_t *rows[] = {lattice->start, lattice->stride, lattice->count, lattice->block};
    for (int row = 0; row < LATTICE_ROWS; row++)
        memcpy(kept->numbers + (BOUND_ROWS + index * LATTICE_ROWS + row) * axes, rows[row], axes * sizeof(hsize_t));
}

static bool keep_blocks(const Selection *kept, hid_t selection, int axes, Error *error)
{
    hsize_t *corners = host_allocate(kept->count * 2 * axes * (int64_t)sizeof *corners, error);
    bool good = corners && H5Sget_select_hyper_blocklist(selection, 0, kept->count, corners) >= 0;
    for (int64_t i = 0; good && i < kept->count; i++) {
        Lattice box;
        for (int axis = 0; axis < axes; axis++) {
            box.start[axis] = corners[2 * i * axes + axis];
            box.block[axis] = corners[(2 * i + 1) * axes + axis] - box.start[axis] + 1;
            box.stride[axis] = box.count[axis] = 1;
        }
        keep_lattice(kept, i, axes, &box);
    }
    free(corners);
    return good;
}

bool selection_keep(Selection *kept, hid_t selection, Arena *arena)
{
    Lattice lattice;
    int axes = H5Sget_simple_extent_ndims(selection);
    bool regular = lattice_read(&lattice, selection);
    kept->count = regular ? 1 : H5Sget_select_hyper_nblocks(selection);
    if (axes < 1 || kept->count < 1)
        return false;
    kept->numbers = arena_allocate(arena, (BOUND_ROWS + kept->count * LATTICE_ROWS) * axes * sizeof(hsize_t));
    if (!kept->numbers || H5Sget_select_bounds(selection, kept->numbers, kept->numbers + axes) < 0)
        return false;
    if (regular)
        keep_lattice(kept, 0, axes, &lattice);
    return regular || keep_blocks(kept, selection, axes, arena->error);
}

bool selection_meets(const Selection *selection, int axes, const hsize_t *lowest, const hsize_t *highest)
{
    for (int i = 0; i < axes; i++)
        if (selection->numbers[i] > highest[i] || selection->numbers[axes + i] < lowest[i])
            return false;
    return true;
}
