#include "run/batch/items.h"

#include "plan/pattern.h"
#include "run/batch/claims.h"

#include <stdlib.h>
#include <sys/stat.h>

enum { MAX_ITEMS = 1 << 22 };

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Returns how many different names lead the list. */
static int match(const Entry *entry, glob_t *found, Arena *arena)
{
    Error *error = arena->error;
    for (int i = 0; i < entry->item_count && error_ok(error); i++)
        if (!pattern_match(pattern_of_item(entry, i, false, arena), entry->items[i], found, error))
            error_prefix(error, entry->origin);
    if (error_ok(error) && found->gl_pathc > MAX_ITEMS)
        error_set(error, STATUS_REFUSED, "%s: %zu files match, and a batch takes %d at most", entry->origin,
                  found->gl_pathc, MAX_ITEMS);
    if (!error_ok(error) || !found->gl_pathv)
        return 0;
    char **names = found->gl_pathv;
    qsort((void *)names, found->gl_pathc, sizeof *names, compare_names);
    int count = 1;
    for (size_t i = 1; i < found->gl_pathc; i++)
        if (strcmp(names[i], names[count - 1]) != 0) {
            char *repeated = names[count];
            names[count++] = names[i];
            names[i] = repeated;
        }
    return count;
}

/* The names of this shard, each with its closing zero. */
static char *pack_shard(Items *items, const BatchJob *batch, char *const *files, int count, size_t *length)
{
    const Settings *settings = batch->settings;
    for (int64_t i = settings->shard; i < count; i += settings->shard_count)
        *length += strlen(files[i]) + 1;
    char *packed = arena_allocate(batch->arena, *length), *out = packed;
    int64_t most = 0;
    for (int64_t i = settings->shard; i < count && packed; i += settings->shard_count) {
        out = stpcpy(out, files[i]) + 1;
        struct stat file;
        if (stat(files[i], &file) == 0 && file.st_size > most) {
            most = file.st_size;
            items->largest = i / settings->shard_count;
        }
    }
    return packed;
}

bool items_find(Items *items, const BatchJob *batch)
{
    *items = (Items){0};
    Error *error = batch->arena->error;
    char *packed = NULL;
    size_t length = 0;
    if (batch->team->rank == 0 && error_ok(error)) {
        glob_t found = {0};
        int count = match(batch->settings->foreach, &found, batch->arena);
        if (count > 0 && claims_check(batch, found.gl_pathv, count, &items->report_clashes))
            packed = pack_shard(items, batch, found.gl_pathv, count, &length);
        globfree(&found);
    }
    packed = team_share(batch->team, packed, &length, batch->arena);
    items->files = packed ? arena_unpack(batch->arena, packed, length, &items->count) : NULL;
    error_as_refusal(error);
    return team_agree(batch->team, error);
}
