/* Requests from outside to end the job: SIGUSR1 to save and stop, SIGTERM and SIGINT to stop at once. */
#ifndef CORE_STOP_H
#define CORE_STOP_H

#include "core/error.h"

/* In order of urgency. */
typedef enum Stop { STOP_NONE, STOP_SAVE, STOP_TERMINATE, STOP_INTERRUPT } Stop;

/* Keeps SIGUSR1 waiting until stop_listen, since it would kill a process that is still starting. */
void stop_hold(void);
/*
 * Catches the signals. A process that has not ended half a second after one that stops it at once, because it is in
 * a long call or its peers are gone, removes its drafts and exits.
 */
void stop_listen(void);
/* Makes this the process that says why, in that case. */
void stop_speak(void);

/* The most urgent request so far. Any thread may call these. */
Stop stop_wanted(void);
void stop_ask(Stop stop);
/* Forgets a request to save. */
void stop_decline(void);
/* Sets the error if the request is to stop at once. */
void stop_fail(Stop stop, Error *error);

/* The job is over, with this status, and has nothing more to say. */
void stop_settle(Status status);
/* Returns the status to exit with, unless a shell must see that the process was interrupted. */
int stop_exit_status(Status status);

#endif
