/* A library that carries bytes between the devices of different nodes. For CUDA that is NCCL. */
#ifndef KERNELS_NETWORK_H
#define KERNELS_NETWORK_H

#include "core/error.h"

struct Device;

/* What the ranks need in order to find each other. */
typedef struct NetworkId {
    char bytes[128];
} NetworkId;

/* Dense device memory that goes to a rank or comes from one. With no bytes, nothing does. */
typedef struct NetworkBuffer {
    int rank;
    char *data;
    int64_t bytes;
} NetworkBuffer;

/* No call waits for another rank. Failures go to `why`. */
typedef struct Network {
    /* Finds the library. The others may follow only if it does. */
    void (*load)(struct Device *device, Error *why);
    void (*make_id)(struct Device *device, NetworkId *id, Error *why);
    /* All ranks call it with one id. */
    void (*open)(struct Device *device, const NetworkId *id, int rank, int ranks, Error *why);
    /* In the transfer queue, both at once. The two ranks named must make the matching calls. */
    void (*trade)(struct Device *device, NetworkBuffer sent, NetworkBuffer received, Error *why);
    /* Whether the last `open` or `trade` has taken effect. It also finds failures in work that is under way. */
    bool (*is_ready)(struct Device *device, Error *why);
    /* Drops any work that is under way. Safe in any state. */
    void (*close)(struct Device *device);
} Network;

#endif
