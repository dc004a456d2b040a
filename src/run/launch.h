/* Warnings about a launch that wastes what it was given. Not collective. */
#ifndef RUN_LAUNCH_H
#define RUN_LAUNCH_H

#include "run/machine.h"

/* The first rank that shares its GPU while its node has one that no rank uses, or NO_RANK. */
int launch_find_crowded(const Seat *seats, int ranks);
/* The first rank that is held to one core while its node has cores that no rank may use, or NO_RANK. */
int launch_find_pinned(const Seat *seats, int ranks);

/* Warns of both. A job that sets its threads is taken to know its cores. */
void launch_warn(const Seat *seats, int ranks, bool threads_set, const Log *log);
/* Warns, from the first of them, if srun started several processes that do not know of each other. */
void launch_warn_of_copies(int ranks);

#endif
