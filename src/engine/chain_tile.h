/* One tile of a chain on the device: the memory of its values, and the kernels of its stages. */
#ifndef ENGINE_CHAIN_TILE_H
#define ENGINE_CHAIN_TILE_H

#include "engine/chain.h"

typedef struct ChainTile {
    const Chain *chain;
    Device *device;
    View values[MAX_VALUES];
    char *fixed;   /* the chain's counters and constants */
    char *scratch; /* of whichever stage is running */
    bool counts;   /* the values that are clipped */
} ChainTile;

/* The scratch for the values between the stages, and for the stages themselves. A pure function. */
int64_t chain_tile_bytes(const Chain *chain, Device *device, Rect output);

/* `scratch` has that many bytes. The output needs no memory if the last link is not run. */
void chain_tile_begin(ChainTile *tile, const View *inputs, const View *output, char *scratch);
/* Queues a link's kernels. Its result stays until its last reader has run. */
void chain_tile_run(const ChainTile *tile, const Link *link);

#endif
