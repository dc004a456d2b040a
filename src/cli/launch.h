/* Warnings about a launch that wastes what it was given. Not collective. */
#ifndef CLI_LAUNCH_H
#define CLI_LAUNCH_H

#include "run/machine.h"

/* Warns of GPUs or cores that idle while ranks go short. A job that sets its threads is taken to know its cores. */
void launch_warn(const RankInfo *infos, int ranks, bool threads_set, const Log *log);
/* Warns, from the first of them, if srun started several processes that do not know of each other. */
void launch_warn_of_copies(int ranks);

#endif
