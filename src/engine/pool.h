/*
 * Device memory that is kept after its release, for the next request of the same size. Steps of a job tend to
 * need the same sizes, and fresh memory is slow to get. Idle blocks are given up before any new one is taken,
 * so the pool never holds more than was in use at one time, unless it is given slack.
 *
 * A block that other ranks may have mapped cannot be given up until they have recalled it together.
 */
#ifndef ENGINE_POOL_H
#define ENGINE_POOL_H

#include "comm/transport/exchange.h"

typedef struct Block {
    char *data;
    int64_t bytes;
    bool borrowed; /* a part of another block, so giving it back does nothing */
} Block;

typedef struct Pool {
    Device *device;
    Exchange *exchange;
    bool poison; /* hand out memory full of NaN, so that tests catch a read of what nothing wrote */
    /* Idle bytes that may stay. With any, sizes are rounded up, to double at most, to match more often. */
    int64_t slack;
    Block idle[64];
    int idle_count;
} Pool;

Pool pool_create(Device *device, Exchange *exchange);
/* Collective, with no work queued: recalls the idle blocks if taking some of these sizes would give them up. */
void pool_make_room(Pool *pool, const int64_t *sizes, int count);
/* The block is empty if `bytes` is 0 or the device's error is set. */
Block pool_take(Pool *pool, int64_t bytes);
/* No queued work may still use the block. Leaves it empty. */
void pool_give(Pool *pool, Block *block);
/* Sets the slack, and gives up the idle blocks if they exceed it. */
void pool_set_slack(Pool *pool, int64_t slack);
void pool_drain(Pool *pool);

#endif
