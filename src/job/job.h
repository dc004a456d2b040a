/* A job whose syntax and key names have been checked. Values are checked by whoever reads them. */
#ifndef JOB_JOB_H
#define JOB_JOB_H

#include "job/value.h"

/* What the job reader knows of an op. */
typedef struct Syntax {
    const char *name;
    const Key *keys, *family_keys; /* the second may be NULL */
} Syntax;

typedef struct Grammar {
    const Key *job_keys, *step_keys, *loop_keys;
    const Syntax *const *ops;
    int op_count;
} Grammar;

/* A value from the command line. It wins over the file, and is read like a value in it unless `literal`. */
typedef struct Override {
    const char *section, *key, *value, *origin;
    bool literal;
} Override;

typedef struct JobText {
    const char *name;
    const char *bytes;
    size_t length;
    Variables variables;
    const Override *overrides;
    int override_count;
    bool settings_only; /* leave the steps out, since their variables are not known yet */
} JobText;

typedef struct Step {
    Section section;
    int op; /* its position in the grammar, unless it is the header of a loop */
} Step;

typedef struct Job {
    Section settings;
    Step *steps;
    int step_count;
} Job;

/* Everything in the job belongs to the arena. A job without steps is not refused here. */
bool job_read(Job *job, const JobText *text, const Grammar *grammar, Arena *arena);

/* Whether the step is the last of a loop. */
bool job_ends_loop(const Job *job, const Step *step);

/* The job as INI text, with overrides and variables filled in. */
const char *job_describe(const Job *job, Arena *arena);

#endif
