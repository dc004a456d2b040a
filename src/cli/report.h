/* What a job says of itself when it ends. Only rank 0 calls these. */
#ifndef CLI_REPORT_H
#define CLI_REPORT_H

#include "plan/plan.h"
#include "run/batch/scheduler.h"
#include "run/machine.h"

typedef struct Report {
    const Error *error;
    int ranks;
    const Plan *plan;       /* in a batch, of its largest item, with the seconds of all */
    const ItemTable *items; /* of a batch that has begun, or NULL */
    const Machine *machine; /* NULL if the job did not get that far */
    Label transport;        /* empty if the job did not get that far */
    bool of_plan;           /* it tells what the steps would do, and none has run */
    double seconds;
} Report;

/*
 * The report is written however the job ends, unless its own place is at fault: it cannot be written, or holds the job
 * or any data. Returns the path, or NULL with a refusal.
 */
const char *report_check(const char *path, const char *job_path, const Plan *plan, Error *error);
/* The standard stream that the path leads to, as a descriptor, or -1. */
int report_stream(const char *path);
/* Whether it is that, a pipe or a device, which is written to as it is and not replaced. */
bool report_is_streamed(const char *path);
/* The JSON report. Failing to write it fails a job that had not failed yet. */
void report_write(const Report *report, const char *path, const Log *log, Error *job_error);

/* The closing table. */
void report_print(const Report *report, const Log *log);

#endif
