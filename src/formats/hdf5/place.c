/* Whether an output may go into an existing HDF5 file, and what of that must be kept. */
#include "formats/hdf5/netcdf.h"
#include "formats/hdf5/output.h"

/* One step of the walk down a dataset's path. Returns whether there is more of the file below. */
static bool check_part(hid_t file, const char *label, const char *part, bool last, StoredId *replaced, Arena *arena)
{
    H5L_info_t link;
    if (H5Lexists(file, part, H5P_DEFAULT) <= 0 || H5Lget_info(file, part, &link, H5P_DEFAULT) < 0)
        return false;
    hid_t object = H5Oopen(file, part, H5P_DEFAULT);
    H5I_type_t kind = object < 0 ? H5I_BADID : H5Iget_type(object);
    if (last && kind != H5I_BADID && hdf5_identify(object, ".", &replaced->object))
        stat(hdf5_file_of(object, arena), &replaced->file);
    if (last && kind != H5I_DATASET && link.type == H5L_TYPE_HARD)
        error_set(arena->error, STATUS_REFUSED, "%s:%s is %s, which a dataset may not replace", label, part,
                  kind == H5I_GROUP ? "a group" : "not a dataset that can be read");
    else if (!last && kind != H5I_GROUP)
        error_set(arena->error, STATUS_REFUSED, "%s:%s is not a group, so nothing can be written under it", label,
                  part);
    else if (!last && strcmp(hdf5_file_of(object, arena), hdf5_file_of(file, arena)) != 0)
        error_set(arena->error, STATUS_REFUSED, "%s:%s is a link into %s; name that file as the output", label, part,
                  hdf5_file_of(object, arena));
    hdf5_drop(object);
    return !last && error_ok(arena->error);
}

bool hdf5_check_place(const char *path, const char *dataset, StoredId *replaced, Arena *arena)
{
    HDF5_TURN;
    *replaced = (StoredId){0};
    hid_t file = H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT);
    if (file < 0)
        return hdf5_fail(arena->error, "%s exists but cannot be opened as HDF5 or netCDF-4, so it is left alone", path);
    if (netcdf_stored_path(file, dataset, arena) != dataset)
        error_set(arena->error, STATUS_REFUSED,
                  "%s:%s names both a netCDF variable and a dimension, so it cannot be replaced; give the output "
                  "another name",
                  path, dataset);
    size_t length = 0;
    do
        length += 1 + strcspn(dataset + length + 1, "/");
    while (check_part(file, path, arena_text(arena, dataset, length), !dataset[length], replaced, arena));
    hdf5_drop(file);
    return error_ok(arena->error);
}

typedef struct Replaced {
    StoredArray *const *datasets;
    int count;
} Replaced;

static herr_t stop_at_once(hid_t object, const char *name, const H5A_info_t *info, void *data)
{
    (void)object, (void)name, (void)info, (void)data;
    return 1;
}

static bool is_bare_group(hid_t file, const char *name)
{
    return H5Aiterate_by_name(file, name, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, stop_at_once, NULL, H5P_DEFAULT) == 0 &&
           H5Oget_comment_by_name(file, name, NULL, 0, H5P_DEFAULT) <= 0;
}

/* Stops the visit at a link that is neither replaced, nor a coordinate or a bare group that is there for one that is.
 */
static herr_t stop_at_other(hid_t file, const char *name, const H5L_info_t *link, void *data)
{
    const Replaced *replaced = data;
    for (int i = 0; i < replaced->count && link->type == H5L_TYPE_HARD; i++) {
        const char *path = replaced->datasets[i]->name + 1;
        if (strncmp(path, name, strlen(name)) == 0 &&
            (!path[strlen(name)] || (path[strlen(name)] == '/' && is_bare_group(file, name))))
            return 0;
    }
    return link->type != H5L_TYPE_HARD || !hdf5_is_our_coordinate(file, name);
}

bool hdf5_holds_only(const char *path, StoredArray *const *datasets, int count)
{
    HDF5_TURN;
    hid_t file = H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT), creation = H5Fget_create_plist(file);
    hsize_t user_block = 1;
    H5Pget_userblock(creation, &user_block);
    bool only = user_block == 0 && is_bare_group(file, "/") &&
                H5Lvisit(file, H5_INDEX_NAME, H5_ITER_NATIVE, stop_at_other, &(Replaced){datasets, count}) == 0;
    hdf5_drop(creation);
    hdf5_drop(file);
    return only;
}
