/* Errors are sticky values: the first one stays, and work that is handed a set Error does nothing. */
#ifndef CORE_ERROR_H
#define CORE_ERROR_H

#include "core/shared.h"

/* The values are the program's exit statuses. */
typedef enum Status {
    STATUS_OK = 0,
    STATUS_FAILED = 1,
    STATUS_REFUSED = 2,
    STATUS_DIFFERENT = 3,
    STATUS_UNCONVERGED = 4, /* set only after the outputs are written */
    STATUS_STOPPED = 75,    /* on request, with the work so far saved */
} Status;

/* What code that handles a failure may need to know of it. The message is only for people. */
typedef enum Cause {
    CAUSE_OTHER,
    CAUSE_ITEM,   /* a file that a batch names after its item, so other items may be sound */
    CAUSE_BUDGET, /* the work does not fit in the memory that it was given */
    CAUSE_STEP,   /* one step, which the message names */
} Cause;

typedef struct Error {
    Status status;
    Cause cause;
    char message[2048];
} Error;

/* Both keep an earlier error, and return false for `return error_set(...)`. */
bool error_set(Error *error, Status status, const char *format, ...) PRINTF_LIKE(3, 4);
/* Ends the message with the text of the errno value `code`. */
bool error_set_system(Error *error, int code, const char *format, ...) PRINTF_LIKE(3, 4);

/* Puts "text: " before the message of a set error. */
void error_prefix(Error *error, const char *text);

/* Gives a set error its cause. */
void error_blame(Error *error, Cause cause);
/* Puts "[step]: " before the message of a set error, unless it names one already. */
void error_blame_step(Error *error, const char *step);
bool error_same(const Error *a, const Error *b);

/* Turns a failure into a refusal, for the phase in which no work has been done yet. */
void error_as_refusal(Error *error);

static inline bool error_ok(const Error *error)
{
    return error->status == STATUS_OK;
}

#endif
