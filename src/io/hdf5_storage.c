/* The library reads data that is not there as fill values, without a word. This finds such data first. */
#include "io/hdf5_input.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

enum { DEEPEST_VIRTUAL = 8 };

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
        if (prefix && *prefix && name[0] != '/') {
            bool origin = strncmp(prefix, "${ORIGIN}", 9) == 0;
            const char *folder = origin ? path_folder(hdf5_file_of(dataset, source->arena), source->arena) : "";
            path = arena_format(source->arena, "%s%s/%s", folder, prefix + (origin ? 9 : 0), name);
        }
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

/* Looks where the library does: as named, under HDF5_VDS_PREFIX, and beside the virtual dataset's file. */
static hid_t open_virtual_source(const Source *source, hid_t dataset, const char *name)
{
    Arena *arena = source->arena;
    const char *own = hdf5_file_of(dataset, arena), *prefix = getenv("HDF5_VDS_PREFIX");
    if (strcmp(name, ".") == 0)
        return H5Iget_file_id(dataset);
    const char *relative = name[0] == '/' ? path_leaf(name) : name;
    const char *places[] = {name[0] == '/' ? name : "", prefix ? arena_format(arena, "%s/%s", prefix, relative) : "",
                            arena_format(arena, "%s/%s", path_folder(own, arena), relative), relative};
    for (int i = 0; i < COUNT_OF(places); i++)
        if (access(places[i], F_OK) == 0)
            return H5Fopen(places[i], H5F_ACC_RDONLY, H5P_DEFAULT);
    return -1;
}

static bool check_dataset(Source *source, hid_t dataset, int depth, Error *error);

/* NOLINTNEXTLINE(misc-no-recursion): bounded by DEEPEST_VIRTUAL */
static bool check_virtual(Source *source, hid_t dataset, hid_t creation, int64_t elements, int depth, Error *error)
{
    if (depth == DEEPEST_VIRTUAL)
        return error_set(error, STATUS_FAILED, "%s is a virtual dataset nested more than %d deep", source->label,
                         depth);
    size_t count = 0;
    H5Pget_virtual_count(creation, &count);
    int64_t mapped = 0;
    for (size_t i = 0; i < count && error_ok(error); i++) {
        char file_name[PATH_MAX] = "", name[PATH_MAX] = "";
        H5Pget_virtual_filename(creation, i, file_name, sizeof file_name);
        H5Pget_virtual_dsetname(creation, i, name, sizeof name);
        hid_t part = H5Pget_virtual_vspace(creation, i);
        hssize_t points = H5Sget_select_npoints(part);
        hdf5_drop(part);
        mapped += points < 0 ? elements : least(points, elements); /* negative for an unlimited mapping */
        if (strstr(file_name, "%b") || strstr(name, "%b"))
            continue; /* a numbered series, whose extent ends at the first file that is missing */
        hid_t file = open_virtual_source(source, dataset, file_name), inner = H5Dopen2(file, name, H5P_DEFAULT);
        if (inner < 0)
            error_set(error, STATUS_FAILED,
                      "%s is a virtual dataset whose source %s:%s is missing; restore it beside the file",
                      source->label, file_name, name);
        else
            check_dataset(source, inner, depth + 1, error);
        hdf5_drop(inner);
        hdf5_drop(file);
    }
    if (mapped < elements && !*source->warning)
        text_append(source->warning, sizeof source->warning, "parts of it have no source and read as its fill value");
    return error_ok(error);
}

static void check_written(Source *source, hid_t dataset, hid_t space, hid_t creation)
{
    if (*source->warning)
        return;
    if (H5Dget_storage_size(dataset) == 0) {
        text_append(source->warning, sizeof source->warning,
                    "its values were never written and read as its fill value");
        return;
    }
    hsize_t lengths[H5S_MAX_RANK], chunk[H5S_MAX_RANK], expected = 1, stored = 0;
    int count = H5Sget_simple_extent_dims(space, lengths, NULL);
    if (H5Pget_layout(creation) != H5D_CHUNKED || H5Pget_chunk(creation, count, chunk) != count)
        return;
    for (int i = 0; i < count; i++)
        expected *= divide_up((int64_t)lengths[i], greatest((int64_t)chunk[i], 1));
    if (H5Dget_num_chunks(dataset, space, &stored) >= 0 && stored < expected)
        text_append(source->warning, sizeof source->warning,
                    "%llu of its %llu chunks were never written and read as its fill value",
                    (unsigned long long)(expected - stored), (unsigned long long)expected);
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by DEEPEST_VIRTUAL */
static bool check_dataset(Source *source, hid_t dataset, int depth, Error *error)
{
    hid_t creation = H5Dget_create_plist(dataset), space = H5Dget_space(dataset), type = H5Dget_type(dataset);
    int64_t elements = clamp(H5Sget_simple_extent_npoints(space), 0, MAX_ELEMENTS);
    if (elements > 0 && check_filters(source, creation, error)) {
        if (H5Pget_layout(creation) == H5D_VIRTUAL)
            check_virtual(source, dataset, creation, elements, depth, error);
        else if (H5Pget_external_count(creation) > 0)
            check_external(source, dataset, creation, elements * least((int64_t)H5Tget_size(type), 16), error);
        else
            check_written(source, dataset, space, creation);
    }
    hdf5_drop(type);
    hdf5_drop(space);
    hdf5_drop(creation);
    return error_ok(error);
}

bool hdf5_check_storage(Source *source, hid_t dataset, Error *error)
{
    return check_dataset(source, dataset, 0, error);
}
