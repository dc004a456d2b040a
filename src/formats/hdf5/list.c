/* What an HDF5 file holds, links into other files included. */
#include "formats/hdf5/input.h"
#include "formats/hdf5/netcdf.h"

typedef struct Listing {
    bool everything;    /* also soft links, other kinds of data, and what cannot be opened */
    const char *prefix; /* the external link that the visit has followed, or nothing */
    const char *sparse; /* the last sparse matrix, whose datasets are not arrays of their own */
    const char **paths;
    int count;
    Arena *arena;
} Listing;

static bool holds_numbers(hid_t dataset)
{
    hid_t type = hdf5_number_type(dataset);
    H5T_class_t kind = H5Tget_class(type);
    hdf5_drop(type);
    return kind == H5T_INTEGER || kind == H5T_FLOAT || kind == H5T_ENUM || kind == H5T_BITFIELD;
}

static bool is_wanted(const Listing *listing, hid_t object, H5L_type_t link)
{
    if (object < 0)
        return listing->everything;
    if (hdf5_is_sparse_matrix(object))
        return true;
    if (H5Iget_type(object) != H5I_DATASET || netcdf_is_bare_dimension(object))
        return false;
    return listing->everything || (link != H5L_TYPE_SOFT && holds_numbers(object));
}

static herr_t list_link(hid_t group, const char *name, const H5L_info_t *link, void *data)
{
    Listing *listing = data;
    if (name[0] == '#') /* MATLAB's own groups */
        return 0;
    const char *path = arena_format(listing->arena, "%s/%s", listing->prefix, name);
    if (!listing->everything && listing->sparse && path_lies_below(path, listing->sparse))
        return 0;
    hid_t object = H5Oopen(group, name, H5P_DEFAULT);
    if (object >= 0 && hdf5_is_sparse_matrix(object))
        listing->sparse = path;
    /* Only one file further, since files may link to each other. */
    if (object >= 0 && link->type == H5L_TYPE_EXTERNAL && H5Iget_type(object) == H5I_GROUP && !*listing->prefix) {
        listing->prefix = path;
        H5Lvisit(object, H5_INDEX_NAME, H5_ITER_INC, list_link, listing);
        listing->prefix = "";
    }
    bool wanted = is_wanted(listing, object, link->type);
    hdf5_drop(object);
    if (!wanted)
        return 0;
    const char **paths = arena_grow(listing->arena, (void *)listing->paths, listing->count, sizeof *paths);
    if (!paths)
        return -1;
    listing->paths = paths;
    paths[listing->count++] = netcdf_shown_path(path, listing->arena);
    return 0;
}

static int list(hid_t file, bool everything, const char ***paths, Arena *arena)
{
    Listing listing = {.everything = everything, .prefix = "", .arena = arena};
    if (H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, list_link, &listing) < 0) {
        Error reason = {0};
        hdf5_fail(&reason, "is damaged, and what it holds cannot be listed");
        error_set(arena->error, STATUS_FAILED, "%s %s", hdf5_file_of(file, arena), reason.message);
    }
    *paths = listing.paths;
    return listing.count;
}

int hdf5_list_arrays(hid_t file, const char ***paths, Arena *arena)
{
    return list(file, false, paths, arena);
}

int hdf5_list(Source *source, const char ***names)
{
    HDF5_TURN;
    hid_t file = hdf5_open_input(source->files.own.file, &(Error){0});
    int count = file < 0 ? 0 : list(file, true, names, source->arena);
    hdf5_drop(file);
    return count;
}
