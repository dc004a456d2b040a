#include "plan/inputs.h"

#include "plan/scan.h"

#define LARGEST_CACHE (64 * MIB)

int64_t inputs_largest_cache(int64_t host_budget)
{
    return host_budget ? least(host_budget / 8, LARGEST_CACHE) : LARGEST_CACHE;
}

static bool agree(Plan *plan)
{
    error_as_refusal(plan->arena->error);
    plan->failure_is_agreed = !team_agree(plan->team, plan->arena->error);
    return !plan->failure_is_agreed;
}

/*
 * Ranks that saw different files under one name would plan different messages, and hang or worse. A file that is still
 * growing is taken as the first of them saw it.
 */
static bool agree_on_header(Plan *plan, Source *source)
{
    const Team *team = plan->team;
    ArrayInfo *info = &source->info;
    int64_t shortest[] = {info->frames, info->rows, info->columns, !source->files.grow};
    team_reduce(team, REDUCE_MIN, shortest, COUNT_OF(shortest));
    bool grows = !shortest[3];
    if (grows) {
        info->frames = shortest[0];
        info->rows = shortest[1];
        info->columns = shortest[2];
    }
    int64_t size = grows ? 0 : source->files.list[0]->seen.st_size;
    int64_t mine[] = {info->type, info->layout,         info->frames,
                      info->rows, info->columns,        info->channels,
                      size,       source->type_is_open, source->suspect != NULL};
    int64_t first[COUNT_OF(mine)];
    memcpy(first, mine, sizeof first);
    team_broadcast(team, 0, first, sizeof first);
    if (memcmp(first, mine, sizeof first) != 0)
        error_set(plan->arena->error, STATUS_REFUSED,
                  "rank %d and rank 0 see different files as %s; all ranks need one file system", team->rank,
                  source->name.path);
    /* The cache's size is part of the plan, and one rank may have found a source more than another. */
    int64_t largest[] = {source->part_bytes, source->fixed_bytes, source->part_limit};
    team_reduce(team, REDUCE_MAX, largest, COUNT_OF(largest));
    source->part_bytes = largest[0];
    source->fixed_bytes = largest[1];
    source->part_limit = (int)largest[2];
    return agree(plan);
}

/* An earlier source that is the same array, read in the same way, or NULL. */
static const Source *find_twin(const Plan *plan, const Source *source)
{
    for (Source *const *other = plan->sources; *other != source; other++)
        if (strcmp((*other)->label, source->label) == 0 && (*other)->options.raw == source->options.raw &&
            (*other)->info.layout == source->info.layout)
            return *other;
    return NULL;
}

static void tell_of(const Plan *plan, const Source *source)
{
    if (*source->note)
        log_note(plan->input_log, "%s: %s", source->label, source->note);
    if (*source->warning)
        log_warning(plan->input_log, "%s: %s", source->label, source->warning);
    if (plan->host_budget && source->probe_bytes > greatest(plan->host_budget, MIB))
        log_warning(plan->input_log,
                    "%s: the HDF5 library took about %s to list its sources, which is more than host_memory; that has "
                    "been given back",
                    source->label, text_bytes(source->probe_bytes).text);
}

static bool agree_on_reading(Plan *plan, const Entry *entry)
{
    entry_blame_file(entry, plan->arena->error);
    return agree(plan);
}

bool inputs_admit(Plan *plan, Source *source, const Entry *entry)
{
    source_probe(source, plan->arena->error);
    if (!agree_on_reading(plan, entry) || !agree_on_header(plan, source))
        return false;
    int64_t cache = inputs_largest_cache(plan->host_budget);
    source_size_cache(source, cache);
    const Source *twin = find_twin(plan, source);
    if (source->type_is_open) {
        source_settle_type(source, twin ? type_is_float(twin->info.type) : scan_finds_missing(plan, source, cache));
        if (!agree_on_reading(plan, entry))
            return false;
    }
    if (!twin)
        tell_of(plan, source);
    return true;
}

void inputs_warn_of_suspects(const Plan *plan, const PlannedStep *step)
{
    for (int i = step->first_source; i < step->end_source; i++) {
        Source *source = plan->sources[i];
        if (!source->suspect)
            continue;
        const Source *twin = find_twin(plan, source);
        source->suspect_read = team_reduce_one(plan->team, REDUCE_MAX, source->suspect_read);
        if (source->suspect_read && !(twin && twin->suspect_read))
            log_warning(plan->input_log, "%s: %s", source->label, source->suspect->warning);
    }
}
