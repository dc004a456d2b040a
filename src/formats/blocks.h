/*
 * Reading a source that can only be decoded in whole blocks, which its `chunk` describes. Threads decode several at
 * once, and a cache keeps them.
 */
#ifndef FORMATS_BLOCKS_H
#define FORMATS_BLOCKS_H

#include "formats/source.h"

typedef struct BlockDecoder {
    /* Fills a block, which is dense and ends where the array does. `worker` is the thread's own, and starts as NULL. */
    bool (*decode)(const Source *source, void **worker, const View *block, Error *error);
    void (*release)(void *worker); /* may be NULL */
} BlockDecoder;

/* Start from zero. */
typedef struct Blocks {
    const BlockDecoder *decoder;
    int64_t *held; /* the number of the block in each place, or -1 */
    int capacity, oldest, found;
    char *memory;
    void **workers;
    int worker_count;
} Blocks;

/* While probing, once the source's type is settled. A thread takes `worker_bytes` to decode one. */
void blocks_describe(Source *source, Grid block, int64_t worker_bytes);

/* For a reader whose state is a Blocks. */
bool blocks_open(Source *source, const BlockDecoder *decoder, Error *error);
bool blocks_read(Source *source, const View *to, int threads, Error *error);
/* Whether `to` is all that is expected and is made of whole blocks. Reading it then takes no cache, and no copy. */
bool blocks_fit_in_place(const Source *source, const View *to);
/* For a reader that uses no blocks, the place for the worker of the calling thread. NULL on failure. */
void **blocks_lone_worker(Source *source, Error *error);
void blocks_close(Source *source);

#endif
