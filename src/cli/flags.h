/* The command line. */
#ifndef CLI_FLAGS_H
#define CLI_FLAGS_H

#include "job/job.h"

typedef enum Command { COMMAND_RUN, COMMAND_HELP, COMMAND_VERSION, COMMAND_DEVICES, COMMAND_LIST } Command;

typedef struct Flags {
    Command command;
    const char *argument; /* the job file, or what the command is about */
    bool quiet, plan;
    int ranks; /* to plan for, or 0 */
    Override *overrides;
    int override_count;
} Flags;

/* The flags that are not keys of [job]. A form of NULL takes no value. */
extern const Key FLAG_KEYS[];

bool flags_parse(Flags *flags, int argc, char **argv, Arena *arena);

/* The value that a flag gave a key of [job], or NULL. */
const char *flags_setting(const Flags *flags, const char *key);

/* "--device-memory" for the key device_memory. */
const char *flag_name(const Key *key, Arena *arena);

#endif
