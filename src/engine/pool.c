#include "engine/pool.h"

#include <stdlib.h>

Pool pool_create(Device *device)
{
    return (Pool){.device = device, .poison = getenv("GPUBATCH_POISON") != NULL};
}

void pool_set_slack(Pool *pool, int64_t slack)
{
    pool->slack = slack;
    for (int i = 0; i < pool->idle_count; i++)
        slack -= pool->idle[i].bytes;
    if (slack < 0)
        pool_drain(pool);
}

Block pool_take(Pool *pool, int64_t bytes)
{
    Device *device = pool->device;
    Block block = {0};
    if (bytes == 0 || !error_ok(device->error))
        return block;
    if (pool->slack > 0 && bytes > 1)
        bytes = INT64_C(2) << (63 - __builtin_clzll(bytes - 1));
    for (int i = 0; i < pool->idle_count && !block.data; i++)
        if (pool->idle[i].bytes == bytes) {
            block = pool->idle[i];
            pool->idle[i] = pool->idle[--pool->idle_count];
        }
    if (!block.data) {
        pool_set_slack(pool, pool->slack);
        block = (Block){device->backend->allocate(device, bytes, false), bytes};
    }
    if (pool->poison) {
        DEVICE_CALL(device, fill, block.data, 0xFF, bytes);
        DEVICE_CALL(device, join);
    }
    return block;
}

void pool_give(Pool *pool, Block *block)
{
    if (block->data) {
        if (pool->idle_count == COUNT_OF(pool->idle))
            pool_drain(pool);
        pool->idle[pool->idle_count++] = *block;
    }
    *block = (Block){0};
}

void pool_drain(Pool *pool)
{
    while (pool->idle_count > 0) {
        Block block = pool->idle[--pool->idle_count];
        pool->device->backend->release(pool->device, block.data, block.bytes, false);
    }
}
