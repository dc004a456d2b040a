#include "run/load.h"

#include "formats/file.h"
#include "job/ini.h"
#include "ops/loop/repeat.h"

#include <stdlib.h>
#include <unistd.h>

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

bool load_job(Job *job, const JobText *text, Arena *arena)
{
    const Syntax **ops = arena_allocate(arena, OP_COUNT * sizeof(const Syntax *));
    for (int i = 0; ops && i < OP_COUNT; i++)
        ops[i] = &OPS[i]->syntax;
    return error_ok(arena->error) && job_read(job, text,
                                              &(Grammar){.job_keys = JOB_KEYS,
                                                         .step_keys = STEP_KEYS,
                                                         .loop_keys = OP_REPEAT.syntax.keys,
                                                         .ops = ops,
                                                         .op_count = OP_COUNT},
                                              arena);
}

/* Reads the job with some variables before its own. */
static bool load_with(Job *job, JobText text, const char *const *first, size_t count, Arena *arena)
{
    size_t others = 0;
    while (text.variables[others])
        others++;
    const char **variables = arena_allocate(arena, (count + others + 1) * sizeof *variables);
    if (!variables)
        return false;
    memcpy(mempcpy((void *)variables, first, count * sizeof *first), text.variables, others * sizeof *first);
    text.variables = variables;
    return load_job(job, &text, arena);
}

bool load_item(Job *job, const JobText *text, const char *file, int shard, Arena *arena)
{
    const char *leaf = path_leaf(file), *dot = strrchr(leaf, '.');
    const char *variables[] = {
        arena_format(arena, ITEM_VARIABLE "=%s%s", ini_is_name(file) ? "./" : "",
                     file), /* or it could pass for a step */
        arena_format(arena, "STEM=%.*s", (int)(dot && dot > leaf ? (size_t)(dot - leaf) : strlen(leaf)), leaf),
        arena_format(arena, "SHARD=%d", shard)};
    return load_with(job, *text, variables, COUNT_OF(variables), arena);
}

/* They may use ${SHARD}, which they also set, so they are read twice. */
static bool load_settings(Settings *settings, JobText text, Arena *arena)
{
    Job job;
    text.settings_only = true;
    const char *shard = "SHARD=0";
    if (!load_with(&job, text, &shard, 1, arena))
        return false;
    const char *flagged_report = settings->report;
    if (!settings_read(settings, &job.settings, text.variables)) {
        if (section_entry(&job.settings, "shard"))
            settings->report = flagged_report; /* the job's own may be another shard's */
        return false;
    }
    shard = arena_format(arena, "SHARD=%d", settings->shard);
    return load_with(&job, text, &shard, settings->foreach != NULL, arena) &&
           settings_read(settings, &job.settings, text.variables);
}

bool load_text(JobText *text, Settings *settings, const char *path, const Team *team, Arena *arena)
{
    text->name = path ? path : "";
    char *bytes = NULL, *variables = NULL;
    size_t variable_bytes = 0;
    if (team->rank == 0) {
        bytes = path ? file_load(text->name, MAX_JOB_BYTES, &text->length, arena) : arena_text(arena, "", 0);
        variables = pack_variables(text->name, &variable_bytes, arena);
    }
    text->bytes = team_share(team, bytes, &text->length, arena);
    variables = team_share(team, variables, &variable_bytes, arena);
    text->variables = text->bytes && variables ? arena_unpack(arena, variables, variable_bytes, NULL) : NULL;
    if (text->variables)
        load_settings(settings, *text, arena);
    return team_agree(team, arena->error);
}
