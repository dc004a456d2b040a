#include "run/batch_items.h"

#include "job/ini.h"
#include "run/load.h"

#include <errno.h>
#include <fnmatch.h>
#include <glob.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_ITEMS = 1 << 22, THE_REPORT = -1 };

/* A file that an item reads or writes. */
typedef struct Claim {
    const char *path; /* with links resolved */
    int item;
    bool writes;
} Claim;

typedef struct Claims {
    Claim *list;
    int count;
    Arena *arena;
} Claims;

/* A folder that cannot be listed would otherwise lose its items without a word. */
static int is_serious(const char *path, int code)
{
    (void)path;
    return code != ENOENT && code != ENOTDIR;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Returns how many different names lead the list. */
static int match(const Entry *entry, glob_t *found, Error *error)
{
    for (int i = 0; i < entry->item_count && error_ok(error); i++) {
        int code = glob(entry->items[i], GLOB_NOSORT | (i ? GLOB_APPEND : 0), is_serious, found);
        if (code == GLOB_NOMATCH)
            error_set(error, STATUS_REFUSED, "%s: no file matches %s", entry->origin, entry->items[i]);
        else if (code != 0)
            error_set_system(error, code == GLOB_NOSPACE ? ENOMEM : errno, "%s: cannot list the folders of %s",
                             entry->origin, entry->items[i]);
    }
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

/* A name that cannot be resolved is left for its item to fail on. */
static void add_claim(Claims *claims, const char *name, int item, bool writes)
{
    Error error = {0};
    Arena brief = {.error = &error};
    const char *path = path_resolve(array_name_parse(name, &brief).path, &brief);
    Claim *list = path ? arena_grow(claims->arena, claims->list, claims->count, sizeof *list) : NULL;
    if (list) {
        claims->list = list;
        list[claims->count++] = (Claim){arena_format(claims->arena, "%s", path), item, writes};
    }
    arena_release(&brief);
}

static bool names_a_step(const Job *job, const char *name)
{
    for (int i = 0; i < job->step_count && ini_is_name(name); i++)
        if (text_same(job->steps[i].section.name, name))
            return true;
    return false;
}

static void add_claims_of_step(Claims *claims, const Job *job, const Section *section, int item)
{
    for (const Entry *entry = section->entries; entry < section->entries + section->entry_count; entry++) {
        const Key *key = section_key(section, entry->key);
        if (strcmp(key->name, "output") == 0)
            for (int i = 0; i < entry->item_count; i++)
                add_claim(claims, entry->items[i], item, true);
        else if (key->form && strstr(key->form, FORM_ARRAY) && !names_a_step(job, entry->value))
            add_claim(claims, entry->value, item, false);
    }
}

static int compare_claims(const void *left, const void *right)
{
    const Claim *a = left, *b = right;
    int order = strcmp(a->path, b->path);
    return order ? order : a->writes != b->writes ? b->writes - a->writes : a->item - b->item;
}

static bool refuse_clash(const Claim *writer, const Claim *other, char *const *files, Invocation *call)
{
    Error *error = call->arena->error;
    if (writer->item == THE_REPORT) {
        call->report_path = NULL;
        return error_set(error, STATUS_REFUSED, "the report would replace %s, which the item %s %s", writer->path,
                         files[other->item], other->writes ? "writes" : "reads");
    }
    if (other->writes)
        return error_set(error, STATUS_REFUSED,
                         "the items %s and %s would both write %s; give each its own file, such as with ${STEM}",
                         files[writer->item], files[other->item], writer->path);
    return error_set(error, STATUS_REFUSED, "the item %s would write %s, which %s reads; write to another folder",
                     files[writer->item], writer->path, writer->item == other->item ? "it" : "another item");
}

/* Such an output is an item of any later run, and of any shard that starts later. */
static void check_future_items(const Invocation *call, const Claims *claims)
{
    const Entry *entry = call->settings.foreach;
    for (int p = 0; p < entry->item_count; p++) {
        Error error = {0};
        Arena brief = {.error = &error};
        const char *pattern = path_resolve(entry->items[p], &brief), *found = NULL;
        for (const Claim *claim = claims->list; pattern && !found && claim < claims->list + claims->count; claim++)
            if (claim->writes && fnmatch(pattern, claim->path, FNM_PATHNAME | FNM_PERIOD) == 0 &&
                access(claim->path, F_OK) != 0)
                found = claim->path;
        arena_release(&brief);
        if (found && call->settings.shard_count > 1)
            error_set(call->arena->error, STATUS_REFUSED,
                      "%s: the output %s would be an item of the other shards; write to another folder", entry->origin,
                      found);
        else if (found)
            log_warning(call->log,
                        "%s: the output %s will be an item if the job runs again; another folder would avoid that",
                        entry->origin, found);
    }
}

static bool check_claims(Invocation *call, char *const *files, int count)
{
    Error *error = call->arena->error;
    Arena kept = {.error = error};
    Claims claims = {.arena = &kept};
    if (call->settings.report)
        add_claim(&claims, call->settings.report, THE_REPORT, true);
    for (int item = 0; item < count && error_ok(error); item++) {
        Arena brief = {.error = error};
        Job job;
        if (load_item(&job, &call->text, files[item], item % call->settings.shard_count, &brief))
            for (int i = 0; i < job.step_count; i++)
                add_claims_of_step(&claims, &job, &job.steps[i].section, item);
        arena_release(&brief);
    }
    if (error_ok(error) && claims.count > 0)
        qsort(claims.list, claims.count, sizeof *claims.list, compare_claims);
    /* An item may add datasets to a file that only it reads. */
    for (int first = 0, i = 1; i < claims.count && error_ok(error); i++) {
        const Claim *writer = &claims.list[first], *other = &claims.list[i];
        if (strcmp(writer->path, other->path) != 0)
            first = i;
        else if (writer->writes &&
                 (writer->item != other->item || (!other->writes && format_by_ending(other->path) == FORMAT_PNG)))
            refuse_clash(writer, other, files, call);
    }
    if (error_ok(error))
        check_future_items(call, &claims);
    arena_release(&kept);
    return error_ok(error);
}

/* The names of this shard, each with its closing zero. */
static char *pack_shard(Items *items, const Invocation *call, char *const *files, int count, size_t *length)
{
    const Settings *settings = &call->settings;
    for (int64_t i = settings->shard; i < count; i += settings->shard_count)
        *length += strlen(files[i]) + 1;
    char *packed = arena_allocate(call->arena, *length), *out = packed;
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

bool items_find(Items *items, Invocation *call)
{
    *items = (Items){0};
    Error *error = call->arena->error;
    char *packed = NULL;
    size_t length = 0;
    if (call->team->rank == 0 && error_ok(error)) {
        glob_t found = {0};
        int count = match(call->settings.foreach, &found, error);
        if (count > 0 && check_claims(call, found.gl_pathv, count))
            packed = pack_shard(items, call, found.gl_pathv, count, &length);
        globfree(&found);
    }
    packed = team_share(call->team, packed, &length, call->arena);
    items->files = packed ? arena_unpack(call->arena, packed, length, &items->count) : NULL;
    error_as_refusal(error);
    return team_agree(call->team, error);
}
