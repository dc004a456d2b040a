/* The library reads data that is not there as fill values, without a word. This finds such data first. */
#include "formats/coherence.h"
#include "formats/hdf5/filters.h"
#include "formats/hdf5/input.h"

#include <limits.h>
#include <stdlib.h>

/* A file of a few bytes can claim any size, and a job would fill the disk with its fill value. */
#define MOST_ABSENT_BYTES 0x1p40

enum { MOST_INDEX_STEPS = 2000000 }; /* enough for each of 2,000 chunks */

/* A dataset that is not virtual, while it is checked. */
typedef struct Check {
    Storage *storage;
    Source *source;
    const char *name;
    hid_t dataset, creation;
    double bytes;
} Check;

static void check_raw_file(const Check *check, const char *path, int64_t offset, int64_t needed, Error *error)
{
    Error own = {0};
    Source *source = check->source;
    bool exists = coherence_stat(path, &(struct stat){0});
    SourceFile *file = exists ? source_files_add_path(&source->files, path, source->arena, &own) : NULL;
    if (file)
        file->raw = true;
    if (!error_ok(&own))
        error_set(error, STATUS_FAILED, "%s keeps its values in another file, and %s", check->name, own.message);
    else if (!file || file->seen.st_size - offset < needed)
        error_set(error, STATUS_FAILED,
                  "%s keeps its values in the file %s, which is missing or too short; restore it, or set "
                  "HDF5_EXTFILE_PREFIX to its folder",
                  check->name, path);
}

static void check_external(const Check *check, Error *error)
{
    int64_t bytes = (int64_t)fmin(check->bytes, 0x1p62);
    for (int i = 0; i < H5Pget_external_count(check->creation) && bytes > 0; i++) {
        char name[PATH_MAX] = "";
#if H5_VERSION_GE(2, 0, 0)
        HDoff_t offset = 0;
#else
        off_t offset = 0;
#endif
        hsize_t size = 0;
        H5Pget_external(check->creation, i, sizeof name - 1, name, &offset, &size);
        const char *prefix = getenv("HDF5_EXTFILE_PREFIX"), *path = name;
        if (prefix && *prefix && name[0] != '/')
            path = hdf5_under_prefix(prefix, name, check->storage->location.file, check->source->arena);
        int64_t needed = size < (hsize_t)bytes ? (int64_t)size : bytes;
        check_raw_file(check, path, offset, needed, error);
        bytes -= needed;
    }
}

void hdf5_note_absent(Source *source, double bytes, const char *what, Error *error)
{
    if (bytes > MOST_ABSENT_BYTES)
        error_set(
            error, STATUS_FAILED,
            "%s claims %.3g bytes that its file does not hold, and the limit is 1 TiB; it is unfinished or damaged",
            source->label, bytes);
    else if (bytes > 0 && !source->has_gaps)
        source_warn(source, "%s and read as its fill value", what);
    source->has_gaps |= bytes > 0;
}

static void note_unwritten(const Check *check, double bytes, const char *what, Error *error)
{
    Label text = {""};
    if (check->name != check->source->label)
        text_append(text.text, sizeof text.text, "in a source, ");
    text_append(text.text, sizeof text.text, "%s never written", what);
    check->storage->has_gaps = bytes > 0;
    hdf5_note_absent(check->source, bytes, text.text, error);
}

/* In SWMR mode the library ignores the file's length, and reads zeros past it. */
static void check_length(const Check *check, haddr_t end, Error *error)
{
    struct stat now;
    if (coherence_stat(check->storage->location.file->path, &now) && end > (haddr_t)now.st_size)
        error_set(error, STATUS_FAILED, "%s is damaged: the file is too short to hold its values", check->name);
}

/* To find one chunk, the library steps through all before it. Of very many, the last ones stand for the rest. */
static haddr_t find_end_of_chunks(const Check *check, int64_t count)
{
    hid_t space = H5Dget_space(check->dataset);
    haddr_t end = 0;
    for (int64_t i = count - 1, steps = 0; i >= 0 && steps < MOST_INDEX_STEPS; steps += i--) {
        haddr_t address = HADDR_UNDEF;
        hsize_t place[H5S_MAX_RANK], size = 0;
        if (H5Dget_chunk_info(check->dataset, space, i, place, &(unsigned){0}, &address, &size) >= 0 &&
            address != HADDR_UNDEF && address + size > end)
            end = address + size;
    }
    hdf5_drop(space);
    return end;
}

static void check_chunks(const Check *check, Error *error)
{
    Storage *storage = check->storage;
    hsize_t chunk[H5S_MAX_RANK], stored = 0;
    hid_t space = H5Dget_space(check->dataset), type = H5Dget_type(check->dataset);
    double expected = 1, chunk_bytes = (double)H5Tget_size(type);
    bool good = H5Pget_chunk(check->creation, storage->axes, chunk) == storage->axes &&
                H5Dget_num_chunks(check->dataset, space, &stored) >= 0;
    if (!good)
        hdf5_fail(error, "%s is damaged: its chunks cannot be found", check->name);
    hdf5_drop(type);
    hdf5_drop(space);
    if (!good)
        return;
    for (int i = 0; i < storage->axes; i++) {
        chunk[i] += chunk[i] == 0;
        expected *= ceil((double)storage->lengths[i] / (double)chunk[i]);
        chunk_bytes *= (double)chunk[i];
    }
    storage->chunk_bytes = H5Pget_nfilters(check->creation) > 0 ? (int64_t)fmin(chunk_bytes, (double)MAX_ELEMENTS) : 0;
    double absent = expected - (double)stored;
    Label what = {""};
    text_append(what.text, sizeof what.text, "%.0f of its %.0f chunks were", absent, expected);
    note_unwritten(check, check->bytes * absent / expected, stored ? what.text : "its values were", error);
    if (storage->location.file->grows)
        check_length(check, find_end_of_chunks(check, (int64_t)stored), error);
}

static void check_contiguous(const Check *check, Error *error)
{
    hsize_t stored = H5Dget_storage_size(check->dataset);
    if (stored == 0)
        note_unwritten(check, check->bytes, "its values were", error);
    else if ((double)stored < check->bytes)
        error_set(error, STATUS_FAILED, "%s is damaged: it claims %.15g bytes, and holds %llu", check->name,
                  check->bytes, (unsigned long long)stored);
    else if (check->storage->location.file->grows && H5Pget_layout(check->creation) == H5D_CONTIGUOUS)
        check_length(check, H5Dget_offset(check->dataset) + stored, error);
}

bool hdf5_check_stored(Storage *storage, Source *source, const char *name, hid_t dataset, hid_t creation, Error *error)
{
    hid_t type = H5Dget_type(dataset);
    Check check = {.storage = storage,
                   .source = source,
                   .name = name,
                   .dataset = dataset,
                   .creation = creation,
                   .bytes = (double)H5Tget_size(type)};
    hdf5_drop(type);
    for (int i = 0; i < storage->axes; i++)
        check.bytes *= (double)storage->lengths[i];
    if (check.bytes == 0 || !hdf5_check_filters(creation, name, error))
        return error_ok(error);
    if (H5Pget_external_count(creation) > 0)
        check_external(&check, error);
    else if (H5Pget_layout(creation) == H5D_CHUNKED)
        check_chunks(&check, error);
    else
        check_contiguous(&check, error);
    return error_ok(error);
}
