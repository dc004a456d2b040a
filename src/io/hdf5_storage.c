/* The library reads data that is not there as fill values, without a word. This finds such data first. */
#include "io/hdf5_input.h"

#include <limits.h>
#include <stdlib.h>

/* A file of a few bytes can claim any size, and a job would fill the disk with its fill value. */
#define MOST_ABSENT_BYTES 0x1p40

static bool check_filters(const Source *source, hid_t creation, Error *error)
{
    for (int i = 0; i < H5Pget_nfilters(creation); i++) {
        char name[64] = "";
        unsigned flags = 0;
        size_t value_count = 0;
        H5Z_filter_t filter = H5Pget_filter2(creation, i, &flags, &value_count, NULL, sizeof name, name, NULL);
        if (H5Zfilter_avail(filter) <= 0)
            return error_set(error, STATUS_FAILED,
                             "%s needs the HDF5 filter %s%s(%d), which is not installed; set HDF5_PLUGIN_PATH to a "
                             "folder that holds its plug-in, or save the data again with gzip",
                             source->label, name, *name ? " " : "", filter);
    }
    return true;
}

const char *hdf5_under_prefix(const char *prefix, const char *name, hid_t dataset, Arena *arena)
{
    bool origin = strncmp(prefix, "${ORIGIN}", 9) == 0;
    const char *folder = origin ? path_folder(hdf5_file_of(dataset, arena), arena) : "";
    return arena_format(arena, "%s%s/%s", folder, prefix + (origin ? 9 : 0), name);
}

static bool check_external(const Source *source, hid_t dataset, hid_t creation, int64_t bytes, Error *error)
{
    for (int i = 0; i < H5Pget_external_count(creation) && bytes > 0; i++) {
        char name[PATH_MAX] = "";
#if H5_VERSION_GE(2, 0, 0)
        HDoff_t offset = 0;
#else
        off_t offset = 0;
#endif
        hsize_t size = 0;
        H5Pget_external(creation, i, sizeof name - 1, name, &offset, &size);
        const char *prefix = getenv("HDF5_EXTFILE_PREFIX"), *path = name;
        if (prefix && *prefix && name[0] != '/')
            path = hdf5_under_prefix(prefix, name, dataset, source->arena);
        int64_t needed = size < (hsize_t)bytes ? (int64_t)size : bytes;
        struct stat raw;
        if (stat(path, &raw) != 0 || raw.st_size - offset < needed)
            return error_set(error, STATUS_FAILED,
                             "%s keeps its values in the file %s, which is missing or too short; restore it, or set "
                             "HDF5_EXTFILE_PREFIX to its folder",
                             source->label, path);
        bytes -= needed;
    }
    return true;
}

static void note_absent(Source *source, double bytes, const char *what, Error *error)
{
    if (bytes > MOST_ABSENT_BYTES)
        error_set(
            error, STATUS_FAILED,
            "%s claims %.3g bytes that its file does not hold, and the limit is 1 TiB; it is unfinished or damaged",
            source->label, bytes);
    else if (bytes > 0 && !*source->warning)
        text_append(source->warning, sizeof source->warning, "%s and read as its fill value", what);
}

static void check_written(Source *source, hid_t dataset, hid_t space, hid_t creation, double bytes, Error *error)
{
    hsize_t lengths[H5S_MAX_RANK], chunk[H5S_MAX_RANK], stored = H5Dget_storage_size(dataset);
    int count = H5Sget_simple_extent_dims(space, lengths, NULL);
    if (stored == 0) {
        note_absent(source, bytes, "its values were never written", error);
    } else if (H5Pget_layout(creation) != H5D_CHUNKED) {
        if ((double)stored < bytes)
            error_set(error, STATUS_FAILED, "%s is damaged: it claims %.15g bytes, and holds %llu", source->label,
                      bytes, (unsigned long long)stored);
    } else if (H5Pget_chunk(creation, count, chunk) == count && H5Dget_num_chunks(dataset, space, &stored) >= 0) {
        double expected = 1;
        for (int i = 0; i < count; i++)
            expected *= ceil((double)lengths[i] / fmax((double)chunk[i], 1));
        double absent = expected - (double)stored;
        note_absent(source, bytes * absent / expected,
                    arena_format(source->arena, "%.0f of its %.0f chunks were never written", absent, expected), error);
    } else {
        hdf5_fail(error, "%s is damaged: its chunks cannot be found", source->label);
    }
}

bool hdf5_check_storage(Source *source, hid_t dataset, int depth, Error *error)
{
    hid_t creation = H5Dget_create_plist(dataset), space = H5Dget_space(dataset), type = H5Dget_type(dataset);
    double size = (double)H5Tget_size(type), bytes = size * (double)H5Sget_simple_extent_npoints(space);
    if (creation < 0)
        hdf5_fail(error, "%s is damaged", source->label);
    else if (bytes > 0 && check_filters(source, creation, error)) {
        if (H5Pget_layout(creation) == H5D_VIRTUAL)
            note_absent(source, size * (double)hdf5_check_virtual(source, dataset, creation, depth, error),
                        "parts of it have no source", error);
        else if (H5Pget_external_count(creation) > 0)
            check_external(source, dataset, creation, (int64_t)fmin(bytes, 0x1p62), error);
        else
            check_written(source, dataset, space, creation, bytes, error);
    }
    hdf5_drop(type);
    hdf5_drop(space);
    hdf5_drop(creation);
    return error_ok(error);
}
