#include "formats/record.h"

#include "formats/coherence.h"
#include "formats/hdf5/base.h"
#include "formats/png/chunks.h"
#include "formats/png/write.h"

#include <fcntl.h>
#include <unistd.h>

/* Returns the stamp if the file is whole, and gives the chunk that holds it. */
static Label find_png_stamp(int fd, PngChunk *found)
{
    Label stamp = {""};
    PngChunk chunk = PNG_BEFORE_CHUNKS;
    while (png_next_chunk(fd, &chunk) && strcmp(chunk.name, "IEND") != 0) {
        Label text = {""};
        if (strcmp(chunk.name, "tEXt") == 0 && chunk.length < (int64_t)sizeof text.text &&
            file_read(fd, text.text, chunk.length, chunk.offset) == 0 && strcmp(text.text, PNG_STAMP_KEYWORD) == 0) {
            text_append(stamp.text, sizeof stamp.text, "%s", text.text + sizeof PNG_STAMP_KEYWORD);
            *found = chunk;
        }
    }
    return strcmp(chunk.name, "IEND") == 0 ? stamp : (Label){""};
}

static Label read_dataset_stamp(const char *path, const char *name)
{
    HDF5_TURN;
    hid_t file = H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT), dataset = H5Dopen2(file, name, H5P_DEFAULT);
    Label stamp = hdf5_text_attribute(dataset, ATTRIBUTE_STAMP);
    hdf5_drop(dataset);
    hdf5_drop(file);
    return stamp;
}

Label record_read_stamp(const char *path, const char *dataset)
{
    if (dataset)
        return read_dataset_stamp(path, dataset);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return (Label){""};
    Label stamp = find_png_stamp(fd, &(PngChunk){0});
    close(fd);
    return stamp;
}

static bool change_dataset_stamp(const char *path, const char *name, const char *stamp)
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

bool record_change_stamp(const char *path, const char *dataset, const char *stamp)
{
    coherence_drop_pages(path);
    if (dataset)
        return change_dataset_stamp(path, dataset, stamp);
    int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return false;
    PngChunk chunk = {0};
    unsigned char bytes[sizeof(Label) + sizeof PNG_STAMP_KEYWORD + PNG_FRAME_BYTES];
    bool good = strlen(find_png_stamp(fd, &chunk).text) == strlen(stamp) &&
                file_write(fd, bytes, png_put_stamp(bytes, 0, stamp), chunk.offset - 8) == 0;
    return close(fd) == 0 && good;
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
