/* Runs items one after another, for a group of ranks or as one of several threads of a rank. */
#ifndef RUN_BATCH_WORKER_H
#define RUN_BATCH_WORKER_H

#include "run/batch/items.h"
#include "run/batch/scheduler.h"

/* The workers of one rank. Each holds `memory` for reading while it runs an item, or for writing if it needs it all. */
typedef struct WorkerPool {
    struct Worker *workers;
    int count;
    pthread_rwlock_t memory;
} WorkerPool;

/* Its queues, staging buffers and device memory last from item to item. It must not move once it is open. */
typedef struct Worker {
    /* Set before it is opened. */
    const BatchJob *batch;
    const Items *items;
    Scheduler *scheduler;
    WorkerPool *pool;
    Budget budget;
    Spent *spent; /* by each step, over all its items */

    Device device;
    Context context;
    ItemResult result; /* of the item in progress; its error is the device's and the context's */
    pthread_t thread;
    bool threaded;
} Worker;

/* A failure goes to the job's error. Collective in the group. */
void worker_open(Worker *worker, const Team *group, int threads);
/* Works until it gets no more items. Collective in the group, and fit to start a thread with. */
void *worker_work(void *data);
/* Safe in any state. */
void worker_close(Worker *worker);

#endif
