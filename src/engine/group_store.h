/*
 * Writing one stream of compressed groups from all ranks, as PNG, JPEG and TIFF have. The groups depend on the shape
 * alone, so the file is the same for any number of ranks. In each round every rank encodes a few, a thread each, and
 * writes them at their place.
 */
#ifndef ENGINE_GROUP_STORE_H
#define ENGINE_GROUP_STORE_H

#include "engine/band.h"
#include "formats/writer.h"

typedef struct GroupStore {
    const Band *band;
    const StoredArray *array;
    const Region *file;

    Grid share; /* whole groups, which one rank takes in one round */
    int64_t next_share, share_count, offset;
    GroupSum sum;
    char *memory;
} GroupStore;

/* Sets the rounds' size for about `limit` bytes of host memory, and returns what they need. */
int64_t group_store_fit(GroupStore *store, int threads, int64_t limit);

/* Both are collective. Advancing does one round, and says if more remain. */
void group_store_begin(GroupStore *store, Context *context);
bool group_store_advance(GroupStore *store, Context *context);
void group_store_end(GroupStore *store);

#endif
