#ifndef RUN_RUN_H
#define RUN_RUN_H

#include "core/log.h"
#include "dist/team.h"
#include "run/flags.h"

/* These are collective, and leave every rank with the same error in the arena. */
bool run_job(const Flags *flags, const Team *team, const Log *log, Arena *arena);
bool run_devices(const Flags *flags, const Team *team, const Log *log, Arena *arena);

#endif
