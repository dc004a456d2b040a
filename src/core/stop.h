/* Requests from outside to end the job: SIGUSR1 to save and stop, SIGTERM and SIGINT to stop at once. */
#ifndef CORE_STOP_H
#define CORE_STOP_H

#include "core/error.h"

/* The greater of two values is the more urgent request, and wins. */
typedef enum Stop { STOP_NONE = 0, STOP_SAVE = 1, STOP_TERMINATE = 2, STOP_INTERRUPT = 3 } Stop;

static inline bool stop_is_at_once(Stop stop)
{
    return stop == STOP_TERMINATE || stop == STOP_INTERRUPT;
}

/* The most urgent request so far. Any thread may call these. */
Stop stop_wanted(void);
void stop_ask(Stop stop);
/* Forgets a request to save. */
void stop_decline(void);
/* Sets the error if the request is to stop at once. */
void stop_fail(Stop stop, Error *error);

#endif
