#include "plan/inputs.h"

#include "formats/joined.h"
#include "plan/pattern.h"
#include "plan/scan.h"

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
    Axes axes = array_axes(info);
    int64_t shortest[MAX_AXES + 1] = {[MAX_AXES] = !source->files.grow};
    for (int i = 0; i < axes.count; i++)
        shortest[i] = axes.list[i].length;
    team_reduce(team, REDUCE_MIN, shortest, COUNT_OF(shortest));
    bool grows = !shortest[MAX_AXES];
    for (int i = 0; i < axes.count && grows; i++)
        axes_slice(&axes, i, 0, 1, shortest[i], plan->arena);
    if (grows && !axes_objection(&axes))
        array_set_axes(info, &axes, plan->arena);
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

static bool admit_probed(Plan *plan, Source *source, const Entry *entry)
{
    if (!agree_on_reading(plan, entry) || !agree_on_header(plan, source))
        return false;
    int64_t cache = source_largest_cache(plan->host_budget);
    source_size_cache(source, plan->host_budget, plan->threads);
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

bool inputs_admit(Plan *plan, Source *source, const Entry *entry)
{
    source_probe(source, plan->arena->error);
    return admit_probed(plan, source, entry);
}

/* Rank 0 lists the folders, since each host may remember them differently. */
bool inputs_admit_joined(Plan *plan, Source *source, const Entry *entry, int first_item, int end_item, Axis along)
{
    size_t length = 0;
    int64_t count = 0;
    char *packed =
        plan->team->rank == 0 ? pattern_list_arrays(entry, first_item, end_item, &length, plan->arena) : NULL;
    if (!agree_on_reading(plan, entry))
        return false;
    packed = team_share(plan->team, packed, &length, plan->arena);
    plan->failure_is_agreed = !packed;
    if (!packed)
        return false;
    const char **names = arena_unpack(plan->arena, packed, length, &count);
    if (names)
        joined_probe(source, names, (int)count, along, plan->arena->error);
    return admit_probed(plan, source, entry);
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
