#ifndef RUN_BATCH_JOB_H
#define RUN_BATCH_JOB_H

#include "job/job.h"
#include "run/machine.h"

/* What all items of a batch share. */
typedef struct BatchJob {
    const Team *team; /* all ranks */
    const Log *log;
    Arena *arena;
    const JobText *text;
    const Settings *settings;
    const Machine *machine;
    const char *report_file; /* which the report replaces, or NULL */
} BatchJob;

#endif
