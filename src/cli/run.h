#ifndef CLI_RUN_H
#define CLI_RUN_H

#include "cli/flags.h"
#include "comm/team.h"
#include "core/log.h"

/* These are collective, and leave every rank with the same error in the arena. */
bool run_job(const Flags *flags, const Team *team, const Log *log, Arena *arena);
bool run_devices(const Flags *flags, const Team *team, const Log *log, Arena *arena);

#endif
