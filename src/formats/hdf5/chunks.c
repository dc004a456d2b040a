#include "formats/hdf5/chunks.h"

#include "formats/chunk_codec.h"

#include <stdlib.h>

enum { MOST_CACHED = 1 << 14 };

typedef struct Place {
    int64_t at[MAX_AXES]; /* of a chunk's first element */
} Place;

typedef struct CachedChunk {
    Place place;
    bool filled;
    int64_t stored_bytes;
    uint32_t skipped; /* a bit for each filter that was not applied */
} CachedChunk;

static bool has_only_our_filters(Chunks *chunks, hid_t creation)
{
    int count = H5Pget_nfilters(creation);
    unsigned options = 0;
    H5Pget_chunk_opts(creation, &options);
    chunks->shuffled = count == 2;
    bool ours = count <= 2 && options == 0;
    for (int i = 0; i < count && ours; i++) {
        unsigned flags = 0, size = 0;
        size_t values = 1;
        H5Z_filter_t filter = H5Pget_filter2(creation, i, &flags, &values, &size, 0, NULL, NULL);
        ours = i + 1 < count ? filter == H5Z_FILTER_SHUFFLE && size == chunks->element_bytes
                             : filter == H5Z_FILTER_DEFLATE;
    }
    return ours;
}

/* A chunk that is longer than 1 along an outer frame axis spans all of the inner ones, in the order of frames. */
static void describe(const Chunks *chunks, Source *source, const StoredShape *shape)
{
    const Axes *axes = &shape->axes;
    int frames = axes_frame_count(axes);
    int64_t ours[MAX_AXES + 1];
    for (int i = 0; i <= MAX_AXES; i++)
        ours[i] = 1;
    for (int i = 0; i < shape->count; i++)
        ours[shape->order[i]] = chunks->lengths[i];
    source->chunk = source->lone_chunk = (Grid){frames > 0 ? ours[frames - 1] : 1, ours[frames], ours[frames + 1]};
    source->chunk_bytes = source->lone_chunk_bytes =
        (chunks->bytes + (int64_t)sizeof(CachedChunk)) * divide_up(source->info.channels, ours[frames + 2]);
    double span = 1, count = 1;
    for (int i = 0; i < frames; i++) {
        count *= span > 1 ? (double)divide_up(axes->list[i].length, ours[i]) : 1;
        span *= (double)(span > 1 ? axes->list[i].length : least(ours[i], axes->list[i].length));
    }
    if (span > (double)source->chunk.frames) {
        source->chunk_group = (Grid){(int64_t)span, source->chunk.rows, source->chunk.columns};
        source->chunk_group_bytes = (int64_t)fmin(count * (double)source->chunk_bytes, 0x1p60);
    }
}

void chunks_open(Chunks *chunks, Source *source, hid_t dataset, const StoredShape *shape, bool probing)
{
    hid_t creation = H5Dget_create_plist(dataset), type = H5Dget_type(dataset);
    hsize_t lengths[MAX_AXES] = {0};
    if (H5Pget_layout(creation) == H5D_CHUNKED && H5Pget_nfilters(creation) > 0 &&
        H5Pget_chunk(creation, MAX_AXES, lengths) == shape->count) {
        chunks->dataset = dataset;
        chunks->bytes = chunks->element_bytes = (int64_t)H5Tget_size(type);
        for (int i = 0; i < MAX_AXES; i++) {
            chunks->lengths[i] = clamp((int64_t)lengths[i], 1, UINT32_MAX);
            chunks->bytes = (int64_t)fmin((double)chunks->bytes * (double)chunks->lengths[i], (double)MAX_ELEMENTS);
        }
        /* The library fills in chunks that were never written. */
        chunks->inflates = has_only_our_filters(chunks, creation) && !source->has_gaps;
        if (probing)
            describe(chunks, source, shape);
    }
    hdf5_drop(type);
    hdf5_drop(creation);
}

void chunks_close(Chunks *chunks)
{
    free(chunks->cache);
    free(chunks->memory);
}

/* Other writers' deflate may be less thrifty than ours. */
static int64_t stored_capacity(const Chunks *chunks)
{
    return chunks->bytes + chunks->bytes / 7 + 64;
}

static char *cached_bytes(const Chunks *chunks, const CachedChunk *chunk)
{
    return chunks->memory + (chunk - chunks->cache) * chunks->bytes;
}

/* Room for the stored form of the batch's chunk `i`. */
static char *stored_bytes(const Chunks *chunks, int i)
{
    return chunks->memory + chunks->capacity * chunks->bytes + i * stored_capacity(chunks);
}

static bool make_cache(Chunks *chunks, const Source *source, int threads, Error *error)
{
    chunks->capacity = (int)clamp(source->cache_bytes / (chunks->bytes + (int64_t)sizeof(CachedChunk)), 1, MOST_CACHED);
    chunks->batch =
        (int)clamp(greatest(2 * (int64_t)threads, threads * 128 * KIB / chunks->bytes), 1, (chunks->capacity + 1) / 2);
    chunks->cache = host_allocate(chunks->capacity * (int64_t)sizeof(CachedChunk), error);
    chunks->memory = host_allocate(chunks->capacity * chunks->bytes + chunks->batch * stored_capacity(chunks), error);
    return error_ok(error);
}

static int64_t chunk_count(const Chunks *chunks, const Box *slab, int axis)
{
    return (slab->first[axis] + slab->count[axis] - 1) / chunks->lengths[axis] -
           slab->first[axis] / chunks->lengths[axis] + 1;
}

/* The chunks that a slab touches, in the order of storage. False after the last. */
static bool place_at(const Chunks *chunks, const Box *slab, int64_t index, Place *place)
{
    for (int axis = MAX_AXES - 1; axis >= 0; axis--) {
        int64_t count = chunk_count(chunks, slab, axis);
        place->at[axis] = (slab->first[axis] / chunks->lengths[axis] + index % count) * chunks->lengths[axis];
        index /= count;
    }
    return index == 0;
}

static int64_t index_of(const Chunks *chunks, const Box *slab, Place place)
{
    int64_t index = 0;
    for (int axis = 0; axis < MAX_AXES; axis++)
        index = index * chunk_count(chunks, slab, axis) + place.at[axis] / chunks->lengths[axis] -
                slab->first[axis] / chunks->lengths[axis];
    return index;
}

/* Chunks are mostly wanted in the order in which they came, so the search starts after the last one found. */
static CachedChunk *find(Chunks *chunks, Place place)
{
    for (int i = 0; i < chunks->capacity; i++) {
        CachedChunk *chunk = &chunks->cache[(chunks->found + i) % chunks->capacity];
        if (chunk->filled && memcmp(&chunk->place, &place, sizeof place) == 0) {
            chunks->found = (int)(chunk - chunks->cache);
            return chunk;
        }
    }
    return NULL;
}

static bool fetch(const Chunks *chunks, CachedChunk *chunk, char *stored)
{
    hsize_t offset[MAX_AXES], bytes = 0;
    for (int axis = 0; axis < MAX_AXES; axis++)
        offset[axis] = chunk->place.at[axis];
    if (H5Dget_chunk_storage_size(chunks->dataset, offset, &bytes) < 0 || bytes == 0 ||
        bytes > (hsize_t)stored_capacity(chunks))
        return false;
    chunk->stored_bytes = (int64_t)bytes;
#if H5_VERSION_GE(2, 0, 0)
    return H5Dread_chunk2(chunks->dataset, H5P_DEFAULT, offset, &chunk->skipped, stored, &(size_t){bytes}) >= 0;
#else
    return H5Dread_chunk(chunks->dataset, H5P_DEFAULT, offset, &chunk->skipped, stored) >= 0;
#endif
}

static bool decode(const Chunks *chunks, const CachedChunk *chunk, char *stored)
{
    char *plain = cached_bytes(chunks, chunk);
    bool deflated = !(chunk->skipped >> chunks->shuffled & 1), shuffled = chunks->shuffled && !(chunk->skipped & 1);
    if (deflated ? !chunk_inflate(plain, chunks->bytes, stored, chunk->stored_bytes)
                 : chunk->stored_bytes != chunks->bytes)
        return false;
    if (deflated && shuffled)
        memcpy(stored, plain, chunks->bytes);
    if (shuffled)
        chunk_unshuffle(plain, stored, chunks->bytes / chunks->element_bytes, chunks->element_bytes);
    else if (!deflated)
        memcpy(plain, stored, chunks->bytes);
    return true;
}

/* Inflates a batch of the slab's chunks, from `place` on, in place of the oldest ones. */
static bool load_batch(Chunks *chunks, const Source *source, const Box *slab, Place place, int threads, Error *error)
{
    int count = 0, first = chunks->oldest, damaged = 0;
    for (int64_t index = index_of(chunks, slab, place); count < chunks->batch && place_at(chunks, slab, index, &place);
         index++) {
        CachedChunk *chunk = &chunks->cache[(first + count) % chunks->capacity];
        *chunk = (CachedChunk){place, true};
        if (!fetch(chunks, chunk, stored_bytes(chunks, count++)))
            return hdf5_fail(error, "cannot read %s, which may be damaged", source->label);
    }
    chunks->found = first;
    chunks->oldest = (first + count) % chunks->capacity;
    hdf5_end_turn(NULL);
#pragma omp parallel for num_threads(threads) if (count > 1) schedule(dynamic) reduction(+ : damaged)
    for (int i = 0; i < count; i++)
        damaged += !decode(chunks, &chunks->cache[(first + i) % chunks->capacity], stored_bytes(chunks, i));
    hdf5_take_turn();
    return !damaged ||
           error_set(error, STATUS_FAILED, "%s is damaged: a compressed chunk does not inflate", source->label);
}

static void copy_out(const Chunks *chunks, const CachedChunk *chunk, const Box *slab, char *out)
{
    const char *from = cached_bytes(chunks, chunk);
    int64_t counts[MAX_AXES], from_strides[MAX_AXES], to_strides[MAX_AXES];
    box_strides(chunks->lengths, chunks->element_bytes, from_strides);
    box_strides(slab->count, chunks->element_bytes, to_strides);
    for (int axis = 0; axis < MAX_AXES; axis++) {
        int64_t start = chunk->place.at[axis], first = greatest(start, slab->first[axis]);
        counts[axis] = least(start + chunks->lengths[axis], slab->first[axis] + slab->count[axis]) - first;
        from += (first - start) * from_strides[axis];
        out += (first - slab->first[axis]) * to_strides[axis];
    }
    box_copy(out, to_strides, from, from_strides, counts, chunks->element_bytes, 1);
}

bool chunks_read(Chunks *chunks, const Source *source, Box slab, Box expected, char *out, int threads, Error *error)
{
    enum { GROUP = 256 };
    if (!chunks->cache && !make_cache(chunks, source, threads, error))
        return false;
    Place place;
    for (int64_t index = 0; place_at(chunks, &slab, index, &place);) {
        const CachedChunk *ready[GROUP];
        int count = 0;
        while (count < GROUP && place_at(chunks, &slab, index + count, &place) && (ready[count] = find(chunks, place)))
            count++;
        if (count == 0 && !load_batch(chunks, source, &expected, place, threads, error))
            return false;
#pragma omp parallel for num_threads(threads) if (count * chunks->bytes > MIB)
        for (int i = 0; i < count; i++)
            copy_out(chunks, ready[i], &slab, out);
        index += count;
    }
    return true;
}
