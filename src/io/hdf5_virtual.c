/* A virtual dataset reads as its fill value wherever a source is missing, too short, or not mapped. */
/* NOLINTBEGIN(misc-no-recursion): bounded by DEEPEST_VIRTUAL */
#include "io/hdf5_input.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

enum { DEEPEST_VIRTUAL = 8 };

typedef struct Mapping {
    char file[PATH_MAX], dataset[PATH_MAX];
    hid_t from, to;
} Mapping;

typedef struct Lattice {
    hsize_t start[H5S_MAX_RANK], stride[H5S_MAX_RANK], count[H5S_MAX_RANK], block[H5S_MAX_RANK];
    int64_t repeats; /* along the axis without a limit, or -1 if there is none */
} Lattice;

/* A regular selection, with an unlimited axis ended where `space` ends. */
static bool lattice_within(Lattice *lattice, hid_t selection, hid_t space)
{
    lattice->repeats = -1;
    if (H5Sget_select_type(selection) != H5S_SEL_HYPERSLABS || H5Sis_regular_hyperslab(selection) <= 0 ||
        H5Sget_regular_hyperslab(selection, lattice->start, lattice->stride, lattice->count, lattice->block) < 0)
        return false;
    hsize_t lengths[H5S_MAX_RANK];
    for (int i = 0; i < H5Sget_simple_extent_dims(space, lengths, NULL); i++) {
        hsize_t room = lengths[i] > lattice->start[i] ? lengths[i] - lattice->start[i] : 0;
        if (lattice->count[i] == H5S_UNLIMITED)
            lattice->repeats = (int64_t)(lattice->count[i] = room ? (room - 1) / lattice->stride[i] + 1 : 0);
        else if (lattice->block[i] == H5S_UNLIMITED)
            lattice->repeats = (lattice->block[i] = room) > 0;
    }
    return true;
}

/* Adds to the selection of `space`. */
static void select_also(hid_t space, hid_t selection)
{
    Lattice lattice;
    int axes = H5Sget_simple_extent_ndims(space);
    if (H5Sget_select_type(selection) == H5S_SEL_ALL)
        H5Sselect_all(space);
    if (H5Sget_select_type(space) == H5S_SEL_ALL || H5Sget_simple_extent_ndims(selection) != axes)
        return;
    if (lattice_within(&lattice, selection, space)) {
        H5Sselect_hyperslab(space, H5S_SELECT_OR, lattice.start, lattice.stride, lattice.count, lattice.block);
        return;
    }
    hsize_t corners[2 * H5S_MAX_RANK];
    for (hssize_t block = H5Sget_select_hyper_nblocks(selection) - 1; block >= 0; block--) {
        H5Sget_select_hyper_blocklist(selection, block, 1, corners);
        for (int i = 0; i < axes; i++)
            corners[axes + i] += 1 - corners[i];
        H5Sselect_hyperslab(space, H5S_SELECT_OR, corners, NULL, corners + axes, NULL);
    }
}

static hid_t empty_space(hid_t dataset)
{
    hid_t space = H5Dget_space(dataset);
    H5Sselect_none(space);
    return space;
}

/* Counts the selected elements that lie inside the space, and closes it. */
static int64_t count_and_drop(hid_t space)
{
    hsize_t origin[H5S_MAX_RANK] = {0}, lengths[H5S_MAX_RANK];
    if (H5Sget_simple_extent_dims(space, lengths, NULL) > 0 && H5Sget_select_type(space) == H5S_SEL_HYPERSLABS)
        H5Sselect_hyperslab(space, H5S_SELECT_AND, origin, NULL, lengths, NULL);
    int64_t count = H5Sget_select_npoints(space);
    hdf5_drop(space);
    return count;
}

static int64_t count_inside(hid_t dataset, hid_t selection)
{
    hid_t space = empty_space(dataset);
    select_also(space, selection);
    return count_and_drop(space);
}

/* "%b" is the number of a file in a series, and "%%" a plain sign. */
static const char *numbered(const char *name, int64_t number, Arena *arena)
{
    char text[PATH_MAX] = "";
    for (const char *sign; (sign = strchr(name, '%')) && sign[1]; name = sign + 2)
        text_append(text, sizeof text, sign[1] == 'b' ? "%.*s%lld" : "%.*s%%", (int)(sign - name), name,
                    (long long)number);
    return arena_format(arena, "%s%s", text, name);
}

/* Looks where the library does: as named, under HDF5_VDS_PREFIX, and beside the virtual dataset's file. */
static hid_t open_source_file(hid_t dataset, const char *name, Arena *arena)
{
    if (strcmp(name, ".") == 0)
        return H5Iget_file_id(dataset);
    const char *own = hdf5_file_of(dataset, arena), *prefix = getenv("HDF5_VDS_PREFIX"), *path = name;
    const char *relative = name[0] == '/' ? path_leaf(name) : name, *real = path_resolve(own, arena);
    bool found = name[0] == '/' && access(name, F_OK) == 0;
    char *prefixes = arena_format(arena, "%s", prefix ? prefix : "");
    for (char *rest = NULL, *next = strtok_r(prefixes, ":", &rest); next && !found; next = strtok_r(NULL, ":", &rest))
        found = access(path = hdf5_under_prefix(next, relative, dataset, arena), F_OK) == 0;
    const char *folders[] = {path_folder(own, arena), ".", path_folder(real ? real : own, arena)};
    for (int i = 0; i < COUNT_OF(folders) && !found; i++)
        found = access(path = arena_format(arena, "%s/%s", folders[i], relative), F_OK) == 0;
    return found ? H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT) : -1;
}

static void add_part(Source *source, hid_t dataset)
{
    StoredId *parts = arena_grow(source->arena, source->parts, source->part_count, sizeof *parts);
    if (!parts)
        return;
    source->parts = parts;
    hdf5_identify(dataset, &parts[source->part_count++], source->arena);
}

/* Returns how many of the mapping's elements this one source holds, or -1 if it is missing. */
static int64_t check_source(Source *source, hid_t dataset, const Mapping *mapping, int64_t number, int depth,
                            Error *error)
{
    hid_t file = open_source_file(dataset, numbered(mapping->file, number, source->arena), source->arena);
    hid_t inner = H5Dopen2(file, numbered(mapping->dataset, number, source->arena), H5P_DEFAULT);
    int64_t held = inner < 0 ? -1 : count_inside(inner, mapping->from);
    if (inner >= 0 && hdf5_check_storage(source, inner, depth + 1, error))
        add_part(source, inner);
    hdf5_drop(inner);
    hdf5_drop(file);
    return held;
}

/* Returns how many elements are lacking where that is no fault: sources without a limit may still be growing. */
static int64_t check_mapping(Source *source, hid_t dataset, const Mapping *mapping, int depth, Error *error)
{
    Lattice lattice;
    hid_t space = H5Dget_space(dataset);
    bool grows = lattice_within(&lattice, mapping->to, space) && lattice.repeats >= 0;
    hdf5_drop(space);
    int64_t lacking = count_inside(dataset, mapping->to);
    bool series = grows && (strstr(mapping->file, "%b") || strstr(mapping->dataset, "%b"));
    for (int64_t number = 0; number < (series ? lattice.repeats : 1) && error_ok(error); number++) {
        int64_t held = check_source(source, dataset, mapping, number, depth, error);
        lacking -= greatest(held, 0);
        if (!series && (held < 0 || (lacking > 0 && !grows)))
            error_set(error, STATUS_FAILED,
                      "%s is a virtual dataset whose source %s:%s is %s; restore it beside the file", source->label,
                      mapping->file, mapping->dataset, held < 0 ? "missing or damaged" : "smaller than its mapping");
    }
    return greatest(lacking, 0);
}

int64_t hdf5_check_virtual(Source *source, hid_t dataset, hid_t creation, int depth, Error *error)
{
    size_t count = 0;
    if (depth == DEEPEST_VIRTUAL)
        error_set(error, STATUS_FAILED, "%s is a virtual dataset nested more than %d deep", source->label, depth);
    H5Pget_virtual_count(creation, &count);
    hid_t covered = empty_space(dataset); /* mappings may overlap, so their sizes do not add up */
    int64_t elements = H5Sget_simple_extent_npoints(covered), lacking = 0;
    for (size_t i = 0; i < count && error_ok(error); i++) {
        Mapping mapping = {.from = H5Pget_virtual_srcspace(creation, i), .to = H5Pget_virtual_vspace(creation, i)};
        H5Pget_virtual_filename(creation, i, mapping.file, sizeof mapping.file - 1);
        H5Pget_virtual_dsetname(creation, i, mapping.dataset, sizeof mapping.dataset - 1);
        lacking = least(lacking + check_mapping(source, dataset, &mapping, depth, error), MAX_ELEMENTS);
        select_also(covered, mapping.to);
        hdf5_drop(mapping.from);
        hdf5_drop(mapping.to);
    }
    return lacking + (elements - count_and_drop(covered));
}

/* NOLINTEND(misc-no-recursion) */
