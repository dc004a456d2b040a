/*
 * Device memory that is kept after its release, for the next request of the same size. Steps of a job tend to
 * need the same sizes, and fresh memory is slow to get. Idle blocks are given up before any new one is taken,
 * so the pool never holds more than was in use at one time.
 */
#ifndef CORE_POOL_H
#define CORE_POOL_H

#include "core/backend.h"

typedef struct Block {
    char *data;
    int64_t bytes;
} Block;

typedef struct Pool {
    Device *device;
    bool poison; /* hand out memory full of NaN, so that tests catch a read of what nothing wrote */
    Block idle[8];
    int idle_count;
} Pool;

Pool pool_create(Device *device);
/* The block is empty if `bytes` is 0 or the device's error is set. */
Block pool_take(Pool *pool, int64_t bytes);
/* No queued work may still use the block. Leaves it empty. */
void pool_give(Pool *pool, Block *block);
void pool_drain(Pool *pool);

#endif
