#ifndef CLI_LIST_H
#define CLI_LIST_H

#include "core/arena.h"
#include "core/log.h"

/* Prints the arrays of a file, or the one that `name` picks, as a job would read them. For one process. */
bool list_print(const char *name, const Log *log, Arena *arena);

#endif
