/* From the job file and its overrides to a job. */
#ifndef RUN_LOAD_H
#define RUN_LOAD_H

#include "comm/team.h"
#include "job/job.h"
#include "run/settings.h"

/*
 * Gives every rank rank 0's job file and environment, and the settings in them. The text's overrides are set
 * beforehand. `path` is NULL without a job file. The settings' report stays if they cannot be read. Collective.
 */
bool load_text(JobText *text, Settings *settings, const char *path, const Team *team, Arena *arena);

/* These are not collective. Without a job file there are no steps. */
bool load_job(Job *job, const JobText *text, Arena *arena);
/* The job for one item of a batch. */
bool load_item(Job *job, const JobText *text, const char *file, int shard, Arena *arena);

#endif
