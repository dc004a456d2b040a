#include "io/hdf5_write.h"

#include "config.h"
#include "io/hdf5_base.h"

enum { OUTPUT_FORMAT_VERSION = 1, PAGE_BYTES = 4096 };

/* One step of the walk down a dataset's path. Returns whether there is more of the file below. */
static bool check_part(hid_t file, const char *label, const char *part, bool last, StoredId *replaced, Arena *arena)
{
    H5L_info_t link;
    if (H5Lexists(file, part, H5P_DEFAULT) <= 0 || H5Lget_info(file, part, &link, H5P_DEFAULT) < 0)
        return false;
    hid_t object = H5Oopen(file, part, H5P_DEFAULT);
    H5I_type_t kind = object < 0 ? H5I_BADID : H5Iget_type(object);
    if (last && kind == H5I_DATASET)
        hdf5_identify(object, replaced, arena);
    else if (last && link.type == H5L_TYPE_HARD)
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
    *replaced = (StoredId){0};
    hid_t file = H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT);
    if (file < 0)
        return hdf5_fail(arena->error, "%s exists but cannot be opened as HDF5, so it is left alone", path);
    size_t length = 0;
    do
        length += 1 + strcspn(dataset + length + 1, "/");
    while (check_part(file, path, arena_text(arena, dataset, length), !dataset[length], replaced, arena));
    hdf5_drop(file);
    return error_ok(arena->error);
}

static bool write_attribute(hid_t dataset, const char *name, hid_t type, const void *value)
{
    hid_t space = H5Screate(H5S_SCALAR), attribute = H5Acreate2(dataset, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    bool good = attribute >= 0 && H5Awrite(attribute, type, value) >= 0;
    good = attribute >= 0 && H5Aclose(attribute) >= 0 && good;
    hdf5_drop(space);
    return good;
}

static bool write_record(hid_t dataset, const ArrayInfo *info, const char *job)
{
    hid_t text = H5Tcopy(H5T_C_S1);
    H5Tset_size(text, H5T_VARIABLE);
    H5Tset_cset(text, H5T_CSET_UTF8);
    const char *layout = layout_name(info->layout), *version = PACKAGE_VERSION;
    bool good = write_attribute(dataset, "gpubatch_format", H5T_NATIVE_INT, &(int){OUTPUT_FORMAT_VERSION}) &&
                write_attribute(dataset, ATTRIBUTE_LAYOUT, text, (const void *)&layout) &&
                write_attribute(dataset, ATTRIBUTE_ALPHA, H5T_NATIVE_INT, &(int){info->alpha}) &&
                write_attribute(dataset, "gpubatch_version", text, (const void *)&version) &&
                write_attribute(dataset, "gpubatch_job", text, (const void *)&job);
    hdf5_drop(text);
    return good;
}

static bool create_dataset(hid_t file, const char *label, DatasetPlan *plan, const char *job, Error *error)
{
    int64_t lengths[MAX_DIMENSIONS];
    hsize_t sizes[MAX_DIMENSIONS];
    int count = array_dimensions(&plan->info, lengths);
    for (int i = 0; i < count; i++)
        sizes[i] = lengths[i];
    hid_t space = H5Screate_simple(count, sizes, NULL), links = H5Pcreate(H5P_LINK_CREATE),
          creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_create_intermediate_group(links, 1);
    H5Pset_char_encoding(links, H5T_CSET_UTF8);
    H5Pset_obj_track_times(creation, false);
    H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY);
    H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER);
    hid_t dataset =
        H5Dcreate2(file, plan->name, hdf5_native_type(plan->info.type), space, links, creation, H5P_DEFAULT);
    bool good = dataset >= 0 && write_record(dataset, &plan->info, job);
    plan->offset = good && array_bytes(&plan->info) > 0 ? (int64_t)H5Dget_offset(dataset) : 0;
    if (!good || plan->offset < 0)
        hdf5_fail(error, "cannot write %s:%s", label, plan->name);
    if (dataset >= 0 && H5Dclose(dataset) < 0)
        hdf5_fail(error, "cannot write %s:%s", label, plan->name);
    hdf5_drop(creation);
    hdf5_drop(links);
    hdf5_drop(space);
    return error_ok(error);
}

bool hdf5_lay_out(const char *path, const char *label, DatasetPlan *const *datasets, int count, const char *job,
                  Error *error)
{
    struct stat before;
    bool fresh = stat(path, &before) == 0 && before.st_size == 0;
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_alignment(access, MIB, PAGE_BYTES);
    hid_t file = fresh ? H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, access) : H5Fopen(path, H5F_ACC_RDWR, access);
    if (file < 0)
        hdf5_fail(error, "cannot write %s", label);
    hdf5_drop(access);
    /* All are removed first, so that the new ones can take their space. */
    for (int i = 0; i < count && error_ok(error); i++)
        if (H5Lexists(file, datasets[i]->name, H5P_DEFAULT) > 0 && H5Ldelete(file, datasets[i]->name, H5P_DEFAULT) < 0)
            hdf5_fail(error, "cannot replace %s:%s", label, datasets[i]->name);
    for (int i = 0; i < count && error_ok(error); i++)
        create_dataset(file, label, datasets[i], job, error);
    if (file >= 0 && H5Fclose(file) < 0)
        hdf5_fail(error, "cannot write %s", label);
    return error_ok(error);
}
