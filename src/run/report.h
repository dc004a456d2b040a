/* What a job says of itself when it ends. Only rank 0 calls these. */
#ifndef RUN_REPORT_H
#define RUN_REPORT_H

#include "run/plan.h"

typedef struct Report {
    const Error *error;
    const Plan *plan;
    const Machine *machine; /* NULL if the job did not get that far */
    int steps_done;
    double seconds;
} Report;

/* Refuses a place that cannot be written, or that holds the job or any data. */
bool report_check(const char *path, const char *job_path, const Outputs *outputs, Arena *arena);
/* The JSON report. Failures go to the arena's error. */
bool report_write(const Report *report, const char *path, Arena *arena);

/* The closing table. */
void report_print(const Report *report, const Log *log);

#endif
