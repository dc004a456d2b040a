#ifndef RUN_EXECUTE_H
#define RUN_EXECUTE_H

#include "run/checkpoint/checkpoint.h"

/* One run of a job's steps: the whole job, or one item of a batch. */
typedef struct Run {
    Plan plan;
    Context *context;
    Checkpoint checkpoint;
    struct Scheduler *scheduler; /* of the batch, or NULL */
} Run;

/* Runs a placed plan whose outputs have begun, and publishes them. Collective. */
bool execute_run(Run *run);

#endif
