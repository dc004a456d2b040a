#include "engine/pool.h"

#include "comm/transport/connect.h"

#include <stdlib.h>

Pool pool_create(Device *device, Exchange *exchange)
{
    return (Pool){.device = device, .exchange = exchange, .poison = getenv("GPUBATCH_POISON") != NULL};
}

void pool_set_slack(Pool *pool, int64_t slack)
{
    pool->slack = slack;
    for (int i = 0; i < pool->idle_count; i++)
        slack -= pool->idle[i].bytes;
    if (slack < 0)
        pool_drain(pool);
}

static int64_t rounded(const Pool *pool, int64_t bytes)
{
    return pool->slack > 0 && bytes > 1 ? INT64_C(2) << (63 - __builtin_clzll(bytes - 1)) : bytes;
}

static Block take_idle(Pool *pool, int64_t bytes)
{
    for (int i = 0; i < pool->idle_count; i++)
        if (pool->idle[i].bytes == bytes) {
            Block block = pool->idle[i];
            pool->idle[i] = pool->idle[--pool->idle_count];
            return block;
        }
    return (Block){0};
}

void pool_make_room(Pool *pool, const int64_t *sizes, int count)
{
    Pool trial = *pool;
    bool frees_lent = false;
    for (int i = 0; i < count; i++)
        if (sizes[i] > 0 && !take_idle(&trial, rounded(pool, sizes[i])).data)
            for (int k = 0; k < trial.idle_count; k++)
                frees_lent |= exchange_is_lent(pool->exchange, trial.idle[k].data);
    exchange_recall(pool->exchange, frees_lent);
}

Block pool_take(Pool *pool, int64_t bytes)
{
    Device *device = pool->device;
    if (bytes == 0 || !error_ok(device->error))
        return (Block){0};
    bytes = rounded(pool, bytes);
    Block block = take_idle(pool, bytes);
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
    if (block->data && !block->borrowed) {
        if (pool->idle_count == COUNT_OF(pool->idle))
            pool_drain(pool);
        assert(pool->idle_count < COUNT_OF(pool->idle));
        pool->idle[pool->idle_count++] = *block;
    }
    *block = (Block){0};
}

void pool_drain(Pool *pool)
{
    int kept = 0;
    for (int i = 0; i < pool->idle_count; i++) {
        Block block = pool->idle[i];
        if (exchange_is_lent(pool->exchange, block.data))
            pool->idle[kept++] = block;
        else
            pool->device->backend->release(pool->device, block.data, block.bytes, false);
    }
    pool->idle_count = kept;
}
