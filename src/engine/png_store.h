/*
 * Writing one PNG from all ranks. The image is cut into groups of rows that depend on its shape alone, so the file
 * is the same for any number of ranks. In each round every rank deflates a few groups, a thread each, and writes
 * them at their place.
 */
#ifndef ENGINE_PNG_STORE_H
#define ENGINE_PNG_STORE_H

#include "engine/band.h"
#include "formats/png/write.h"

typedef struct PngStore {
    const Band *band;
    const Region *file;
    int level;

    int64_t group_rows, groups_each; /* a rank, a round */
    int64_t next_row, offset;
    PngSum sum;
    char *memory;
} PngStore;

/* Sets the rounds' size for about `limit` bytes of host memory, and returns what they need. */
int64_t png_store_fit(PngStore *store, int threads, int64_t limit);

/* Both are collective. Advancing does one round, and says if more remain. */
void png_store_begin(PngStore *store, Context *context);
bool png_store_advance(PngStore *store, Context *context);
void png_store_end(PngStore *store);

#endif
