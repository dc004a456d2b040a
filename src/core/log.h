/* What the user reads. Every rank may call these; only the one that `speaks` prints. */
#ifndef CORE_LOG_H
#define CORE_LOG_H

#include "core/error.h"

typedef struct Log {
    bool speaks, quiet;
    const char *subject;    /* what notes and warnings are about, or NULL */
    bool withholds_results; /* standard output is taken */
} Log;

/* Standard output; silent when quiet. */
void log_result(const Log *log, const char *format, ...) PRINTF_LIKE(2, 3);
/* Standard error; silent when quiet. */
void log_note(const Log *log, const char *format, ...) PRINTF_LIKE(2, 3);
void log_warning(const Log *log, const char *format, ...) PRINTF_LIKE(2, 3);
void log_error(const Log *log, const Error *error);

/* Seconds on a monotonic clock. */
double clock_now(void);

#endif
