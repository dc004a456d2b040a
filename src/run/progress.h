/* Telling how far a step or a batch is: a bar on a terminal, and a line now and then in a log. Not collective. */
#ifndef RUN_PROGRESS_H
#define RUN_PROGRESS_H

#include "engine/task.h"

typedef struct Progress {
    bool speaks, on_terminal;
    double interval;    /* between lines or redrawings */
    double start, next; /* of the task, and when to speak again */
    bool drawn;
} Progress;

Progress progress_create(const Log *log);
void progress_begin(Progress *progress);
/* The last two are the share of the work, from 0 to 1, that was done at the beginning and is now. */
void progress_update(Progress *progress, const char *name, const char *doing, Work work, double first, double done);
/* Takes the bar away, so that other text can follow. */
void progress_end(Progress *progress);

#endif
