/* Turns signals into requests to stop. */
#ifndef CLI_SIGNALS_H
#define CLI_SIGNALS_H

#include "core/error.h"

/* Keeps SIGUSR1 waiting until signals_listen, since it would kill a process that is still starting. */
void signals_hold(void);
/*
 * Catches the signals. A process that has not ended half a second after one that stops it at once, because it is in
 * a long call or its peers are gone, removes its pending files and exits.
 */
void signals_listen(void);
/* Makes this the process that says why, in that case. */
void signals_speak(void);

/* The job is over, with this status, and has nothing more to say. */
void signals_settle(Status status);
/* Returns the status to exit with, unless a shell must see that the process was interrupted. */
int signals_exit_status(Status status);

#endif
