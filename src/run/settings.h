/* The keys of [job]. Each is also a flag. */
#ifndef RUN_SETTINGS_H
#define RUN_SETTINGS_H

#include "engine/context.h"
#include "job/value.h"

typedef enum BackendChoice { BACKEND_AUTO, BACKEND_CUDA, BACKEND_CPU } BackendChoice;

/* Zero or NULL where the job does not say. */
typedef struct Settings {
    BackendChoice backend;
    TransportKind transport;
    int threads;
    bool verify, fuse;
    Compiling compiling;
    int64_t device_bytes, host_bytes;
    const char *scratch, *report;

    const char *checkpoint;
    double checkpoint_seconds;
    bool resume;

    const Entry *foreach;
    int ranks_per_item;
    int shard, shard_count; /* 0 of 1 where the job does not say */
} Settings;

extern const Key JOB_KEYS[];

bool settings_read(Settings *settings, const Section *section, Variables variables);

#endif
