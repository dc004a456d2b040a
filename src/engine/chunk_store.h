/*
 * Writing one compressed dataset from all ranks. In each round every rank gathers a few chunks and deflates them, a
 * thread each, and rank 0 stores them all.
 */
#ifndef ENGINE_CHUNK_STORE_H
#define ENGINE_CHUNK_STORE_H

#include "engine/band.h"
#include "formats/hdf5/write.h"

typedef struct ChunkStore {
    const Band *band;
    const StoredArray *dataset;

    Grid share; /* whole chunks, which one rank takes in one round */
    int64_t next_share, share_count;
    char *memory;
    ChunkWriter writer; /* on rank 0 */
} ChunkStore;

/* Sets the rounds' size for about `limit` bytes of host memory, and returns what they need. */
int64_t chunk_store_fit(ChunkStore *store, int threads, int64_t limit);
/* All are collective. Advancing does one round, and says if more remain. */
void chunk_store_begin(ChunkStore *store, Context *context);
bool chunk_store_advance(ChunkStore *store, Context *context);
void chunk_store_end(ChunkStore *store, Context *context);

#endif
