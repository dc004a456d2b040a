#include "run/load.h"

#include "io/file.h"
#include "ops/op.h"
#include "run/settings.h"

#include <stdlib.h>
#include <unistd.h>

/* Returns rank 0's bytes on every rank, or NULL on every rank. */
static char *share_bytes(const Team *team, char *bytes, size_t *length, Arena *arena)
{
    team_broadcast(team, 0, length, sizeof *length);
    if (team->rank != 0)
        bytes = arena_allocate(arena, *length + 1);
    if (!team_agree(team, arena->error))
        return NULL;
    team_broadcast(team, 0, bytes, (int64_t)*length);
    return bytes;
}

/* JOB_DIR and then the environment, each string with its closing zero. */
static char *pack_variables(const char *job_path, size_t *length, Arena *arena)
{
    const char *folder = path_resolve(path_folder(job_path, arena), arena);
    const char *first = arena_format(arena, "JOB_DIR=%s", folder ? folder : "");
    *length = strlen(first) + 1;
    for (char **entry = environ; *entry; entry++)
        *length += strlen(*entry) + 1;
    char *packed = arena_allocate(arena, *length), *out = packed ? stpcpy(packed, first) + 1 : NULL;
    for (char **entry = environ; out && *entry; entry++)
        out = stpcpy(out, *entry) + 1;
    return packed;
}

static Variables unpack_variables(const char *packed, size_t length, Arena *arena)
{
    size_t count = 0;
    for (size_t at = 0; at < length; at++)
        count += !packed[at];
    const char **variables = arena_allocate(arena, (count + 1) * sizeof *variables);
    for (size_t i = 0; variables && i < count; packed += strlen(packed) + 1)
        variables[i++] = packed;
    return variables;
}

bool load_job(Job *job, const Flags *flags, const Team *team, Arena *arena)
{
    JobText text = {.name = flags->argument ? flags->argument : "",
                    .overrides = flags->overrides,
                    .override_count = flags->override_count};
    char *bytes = NULL, *variables = NULL;
    size_t variable_bytes = 0;
    if (team->rank == 0) {
        bytes = flags->argument ? file_load(text.name, MAX_JOB_BYTES, &text.length, arena) : arena_text(arena, "", 0);
        variables = pack_variables(text.name, &variable_bytes, arena);
    }
    text.bytes = share_bytes(team, bytes, &text.length, arena);
    variables = share_bytes(team, variables, &variable_bytes, arena);
    if (!text.bytes || !variables)
        return false;
    text.variables = unpack_variables(variables, variable_bytes, arena);

    const Syntax **ops = arena_allocate(arena, OP_COUNT * sizeof(const Syntax *));
    for (int i = 0; ops && i < OP_COUNT; i++)
        ops[i] = &OPS[i]->syntax;
    if (error_ok(arena->error))
        job_read(job, &text, &(Grammar){JOB_KEYS, STEP_KEYS, ops, OP_COUNT}, arena);
    return team_agree(team, arena->error);
}
