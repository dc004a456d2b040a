/* What a whole job and an item of a batch both go through, in this order. Each returns whether all is well. */
#ifndef RUN_LIFECYCLE_H
#define RUN_LIFECYCLE_H

#include "run/execute.h"
#include "run/machine.h"

/* After plan_build: refuses inputs that differ between ranks. Collective. */
bool run_agree(const Run *run);
/* Opens the checkpoint at `path`, if there is one, and unless `dry` begins the outputs. Collective. */
bool run_begin(Run *run, const char *path, const Settings *settings, bool dry);
/* Tells the context of the machine, and checks the libraries and the scratch folder that the job names. */
bool run_equip(const Run *run, const Machine *machine, const Settings *settings);
bool run_place(Run *run, Budget budget);
/* After execute_run, in any state: removes what was not published, and sets the error for an unmet tolerance. */
void run_end(Run *run);

#endif
