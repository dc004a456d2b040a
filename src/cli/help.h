/* --help, made from the same tables that jobs and flags are checked against. */
#ifndef CLI_HELP_H
#define CLI_HELP_H

#include "core/arena.h"
#include "core/log.h"

/* `topic` is an op's name, or NULL for the overview. */
bool help_print(const char *topic, const Log *log, Arena *arena);

#endif
