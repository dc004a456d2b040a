/* Reading a deflated dataset chunk by chunk. One thread fetches chunks, all threads inflate them, and a cache
 * keeps them. */
#ifndef FORMATS_HDF5_CHUNKS_H
#define FORMATS_HDF5_CHUNKS_H

#include "formats/hdf5/input.h"

typedef struct Chunks {
    hid_t dataset;
    bool inflates; /* its filters are ours to undo */
    bool shuffled;
    int64_t lengths[MAX_AXES]; /* of a chunk */
    int64_t element_bytes, bytes;

    /* Made at the first read. */
    struct CachedChunk *cache;
    int capacity, batch; /* in chunks */
    int oldest, found;   /* places in the cache */
    char *memory;
} Chunks;

/* While probing, it also tells the source of the chunks of any dataset with filters. */
void chunks_open(Chunks *chunks, Source *source, hid_t dataset, const StoredShape *shape, bool probing);
void chunks_close(Chunks *chunks);
/* Reads `slab`, a box in the stored order. Chunks of `expected` that follow it may be inflated with it, to keep all
 * threads busy. */
bool chunks_read(Chunks *chunks, const Source *source, Box slab, Box expected, char *out, int threads, Error *error);

#endif
