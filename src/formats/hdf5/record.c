#include "formats/hdf5/record.h"

#include "formats/hdf5/base.h"

Label hdf5_read_stamp(const Reader *reader, const char *path, const char *name)
{
    (void)reader;
    HDF5_TURN;
    hid_t file = H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT), dataset = H5Dopen2(file, name, H5P_DEFAULT);
    Label stamp = hdf5_text_attribute(dataset, ATTRIBUTE_STAMP);
    hdf5_drop(dataset);
    hdf5_drop(file);
    return stamp;
}

bool hdf5_change_stamp(const char *path, const char *name, const char *stamp)
{
    HDF5_TURN;
    hid_t file = H5Fopen(path, H5F_ACC_RDWR, H5P_DEFAULT), dataset = H5Dopen2(file, name, H5P_DEFAULT);
    hid_t attribute = H5Aopen(dataset, ATTRIBUTE_STAMP, H5P_DEFAULT), type = H5Aget_type(attribute);
    bool good = H5Awrite(attribute, type, (const void *)&stamp) >= 0;
    hdf5_drop(type);
    hdf5_drop(attribute);
    hdf5_drop(dataset);
    return H5Fclose(file) >= 0 && good;
}

static char *read_long_text(hid_t object, const char *name, Arena *arena)
{
    hid_t attribute = H5Aopen(object, name, H5P_DEFAULT), type = H5Aget_type(attribute),
          space = H5Aget_space(attribute);
    char *text = NULL, *kept = NULL;
    if (H5Tis_variable_str(type) > 0 && H5Sget_simple_extent_npoints(space) == 1 &&
        H5Aread(attribute, type, (void *)&text) >= 0 && text) {
        kept = arena_text(arena, text, strlen(text));
        H5free_memory(text);
    }
    hdf5_drop(space);
    hdf5_drop(type);
    hdf5_drop(attribute);
    return kept;
}

char *record_read_state(const char *path, Arena *arena)
{
    HDF5_TURN;
    hid_t file = H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT);
    double version = 0;
    char *state = NULL;
    if (file < 0)
        hdf5_fail(arena->error, "%s is damaged, or is not a checkpoint; remove it to start again", path);
    else if (hdf5_number_attribute(file, ATTRIBUTE_CHECKPOINT, &version, 1) == 1 && version > CHECKPOINT_FORMAT_VERSION)
        error_set(arena->error, STATUS_REFUSED,
                  "%s is a checkpoint of format %g, and this gpubatch reads up to %d; use a newer one", path, version,
                  CHECKPOINT_FORMAT_VERSION);
    else if (!(version >= 1) || !(state = read_long_text(file, ATTRIBUTE_STATE, arena)))
        error_set(arena->error, STATUS_REFUSED, "%s is not a checkpoint, so it is left alone; choose another folder",
                  path);
    hdf5_drop(file);
    return error_ok(arena->error) ? state : NULL;
}
