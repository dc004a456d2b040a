#ifndef RUN_LOAD_H
#define RUN_LOAD_H

#include "dist/team.h"
#include "run/flags.h"

/* Gives every rank the same job, from rank 0's job file and environment. Without a file it has no steps. Collective. */
bool load_job(Job *job, const Flags *flags, const Team *team, Arena *arena);

#endif
