/* Reading selections through the library, with few files open and few chunks in any one call. */
#include "formats/hdf5/select.h"

#include <stdlib.h>

/* The library takes several kilobytes for each chunk that a call touches. */
enum { MOST_CHUNKS_A_CALL = 128, CACHE_SLOTS = 12421, FEW_CACHE_SLOTS = 521 };

/* Without a cache, each row of a chunk is a read of its own. */
#define SMALL_CHUNK_CACHE (64 * KIB)

typedef struct OpenDataset {
    const Storage *storage;
    hid_t id;
    hsize_t chunk[H5S_MAX_RANK]; /* zeros if it has none */
    int64_t last_use;
} OpenDataset;

static bool open_dataset(OpenDataset *open, const Storage *storage, const Source *source, Error *error)
{
    const Location *location = &storage->location;
    hid_t file = source_file_check(location->file, error) ? hdf5_open_input(location->file, error) : -1;
    if (file < 0)
        return false;
    bool is_part = source->part_bytes > 0;
    hid_t access = H5Pcreate(H5P_DATASET_ACCESS);
    /* With a last argument of 1, chunks that are partly read would stay, whatever the size. */
    H5Pset_chunk_cache(access, is_part ? FEW_CACHE_SLOTS : CACHE_SLOTS,
                       greatest(is_part ? storage->chunk_bytes : source->cache_bytes, SMALL_CHUNK_CACHE),
                       H5D_CHUNK_CACHE_W0_DEFAULT);
    hid_t id = H5Dopen2(file, location->path, access);
    if (id < 0) {
        hdf5_fail(error, "cannot open %s:%s", location->file->path, location->path);
    } else {
        *open = (OpenDataset){storage, id};
        hid_t creation = H5Dget_create_plist(id);
        if (H5Pget_layout(creation) == H5D_CHUNKED)
            H5Pget_chunk(creation, H5S_MAX_RANK, open->chunk);
        hdf5_drop(creation);
    }
    hdf5_drop(access);
    hdf5_drop(file); /* it stays open for as long as its dataset */
    return id >= 0;
}

static OpenDataset *find_or_open(Transfer *transfer, const Storage *storage, Error *error)
{
    const Source *source = transfer->source;
    if (!transfer->open) {
        transfer->capacity = 1 + (source->part_bytes ? (int)(source->cache_bytes / source->part_bytes) : 0);
        transfer->open = host_allocate(transfer->capacity * (int64_t)sizeof(OpenDataset), error);
    }
    OpenDataset *chosen = transfer->open;
    if (!chosen)
        return NULL;
    for (int i = 1; i < transfer->capacity && chosen->storage != storage; i++)
        if (transfer->open[i].storage == storage || transfer->open[i].last_use < chosen->last_use)
            chosen = &transfer->open[i];
    if (chosen->storage != storage) {
        hdf5_drop(chosen->id);
        *chosen = (OpenDataset){0};
        if (!open_dataset(chosen, storage, source, error))
            return NULL;
    }
    chosen->last_use = ++transfer->uses;
    return chosen;
}

hid_t transfer_dataset(Transfer *transfer, const Storage *storage, Error *error)
{
    const OpenDataset *open = find_or_open(transfer, storage, error);
    return open ? open->id : -1;
}

static void drop_spaces(MappingSpaces *spaces)
{
    hdf5_drop(spaces->to);
    hdf5_drop(spaces->from);
    *spaces = (MappingSpaces){0};
}

/* They last until the next call. */
static const MappingSpaces *find_spaces(Transfer *transfer, const Storage *storage, int index)
{
    const Mapping *mapping = &storage->mappings[index];
    MappingSpaces *spaces = &transfer->spaces[index % COUNT_OF(transfer->spaces)];
    if (spaces->mapping != mapping) {
        drop_spaces(spaces);
        *spaces =
            (MappingSpaces){mapping, select_kept(storage, &mapping->to), select_kept(mapping->source, &mapping->from)};
    }
    return spaces;
}

void transfer_close(Transfer *transfer)
{
    for (int i = 0; i < COUNT_OF(transfer->spaces); i++)
        drop_spaces(&transfer->spaces[i]);
    for (int i = 0; transfer->open && i < transfer->capacity; i++)
        hdf5_drop(transfer->open[i].id);
    free(transfer->open);
    transfer->open = NULL;
}

/* Elements of a dataset, and where in memory each goes. */
typedef struct Request {
    hid_t stored, memory;
    void *out;
} Request;

static bool fail_reading(const Storage *storage, Error *error)
{
    Error reason = {0};
    hdf5_fail(&reason, "cannot read %s:%s, which may be damaged", storage->location.file->path, storage->location.path);
    return source_file_check(storage->location.file, error) && error_set(error, STATUS_FAILED, "%s", reason.message);
}

static bool read_at_once(const Transfer *transfer, const OpenDataset *open, Request request, Error *error)
{
    hid_t space = H5Dget_space(open->id);
    bool good = ((open->storage->space_class == H5S_SCALAR || H5Sselect_copy(space, request.stored) >= 0) &&
                 H5Dread(open->id, transfer->element, request.memory, space, H5P_DEFAULT, request.out) >= 0) ||
                fail_reading(open->storage, error);
    hdf5_drop(space);
    return good;
}

/* The part of a request that lies in `region`, whose elements pair up with those of `image`. Empty if there is none. */
static bool narrow(Request *part, Request request, hid_t region, hid_t image)
{
    *part = (Request){-1, H5Sselect_project_intersection(request.stored, request.memory, region), request.out};
    hssize_t count = H5Sget_select_npoints(part->memory);
    if (count > 0)
        part->stored = image == region ? H5Sselect_project_intersection(request.stored, request.stored, region)
                                       : H5Sselect_project_intersection(region, image, request.stored);
    return count == 0 || (count > 0 && H5Sget_select_npoints(part->stored) == count);
}

static void drop_request(Request request)
{
    hdf5_drop(request.stored);
    hdf5_drop(request.memory);
}

static bool read_in_blocks(const Transfer *transfer, const OpenDataset *open, Request request, Error *error)
{
    const Storage *storage = open->storage;
    hsize_t lowest[H5S_MAX_RANK], highest[H5S_MAX_RANK], start[H5S_MAX_RANK], block[H5S_MAX_RANK];
    if (!open->chunk[0] || H5Sget_select_bounds(request.stored, lowest, highest) < 0)
        return read_at_once(transfer, open, request, error);
    bool whole = true;
    for (int axis = storage->axes - 1, room = MOST_CHUNKS_A_CALL; axis >= 0; axis--) {
        hsize_t chunk = greatest((int64_t)open->chunk[axis], 1);
        int64_t touched = (int64_t)(highest[axis] / chunk - lowest[axis] / chunk + 1), taken = clamp(touched, 1, room);
        start[axis] = lowest[axis] -= lowest[axis] % chunk;
        block[axis] = taken * chunk;
        whole &= taken == touched;
        room /= (int)taken;
    }
    if (whole)
        return read_at_once(transfer, open, request, error);
    for (int axis = 0; axis >= 0 && error_ok(error);) {
        hid_t region = select_box(storage, start, block);
        Request part;
        if (!narrow(&part, request, region, region))
            fail_reading(storage, error);
        else if (part.stored > 0)
            read_at_once(transfer, open, part, error);
        drop_request(part);
        hdf5_drop(region);
        for (axis = storage->axes - 1; axis >= 0 && (start[axis] += block[axis]) > highest[axis]; axis--)
            start[axis] = lowest[axis];
    }
    return error_ok(error);
}

/* NOLINTNEXTLINE(misc-no-recursion): virtual datasets nest to a depth that is limited. */
static bool read_request(Transfer *transfer, const Storage *storage, Request request, Error *error)
{
    /* A stored dataset can ask for no filling, and the library then leaves memory as it was. */
    if (storage->has_gaps &&
        H5Dfill(storage->fill, transfer->element, request.out, transfer->element, request.memory) < 0)
        return fail_reading(storage, error);
    if (!storage->is_virtual) {
        const OpenDataset *open = find_or_open(transfer, storage, error);
        return open && read_in_blocks(transfer, open, request, error);
    }
    hsize_t lowest[H5S_MAX_RANK], highest[H5S_MAX_RANK];
    if (H5Sget_select_bounds(request.stored, lowest, highest) < 0)
        return fail_reading(storage, error);
    for (int i = 0; i < storage->mapping_count && error_ok(error); i++) {
        const Mapping *mapping = &storage->mappings[i];
        if (!selection_meets(&mapping->to, storage->axes, lowest, highest))
            continue;
        const MappingSpaces *spaces = find_spaces(transfer, storage, i);
        Request part;
        if (!narrow(&part, request, spaces->to, spaces->from))
            fail_reading(storage, error);
        else if (part.stored > 0)
            read_request(transfer, mapping->source, part, error);
        drop_request(part);
    }
    return error_ok(error);
}

bool transfer_read(Transfer *transfer, const Storage *storage, const hsize_t *start, const hsize_t *count, void *out,
                   Error *error)
{
    Storage dense = {.axes = storage->axes, .lengths = (hsize_t *)count};
    Request request = {select_box(storage, start, count), select_all(&dense), out};
    bool good = H5Sget_select_npoints(request.memory) == 0 || read_request(transfer, storage, request, error);
    drop_request(request);
    return good;
}
