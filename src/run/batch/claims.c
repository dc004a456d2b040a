#include "run/batch/claims.h"

#include "formats/format.h"
#include "job/ini.h"
#include "plan/pattern.h"
#include "run/load.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <unistd.h>

enum { THE_REPORT = -1 };

/* A file that an item reads or writes. */
typedef struct Claim {
    const char *path; /* with links resolved */
    const char *name; /* of the input, as the job has it; empty for any other claim */
    int item;
    bool writes;
    bool perhaps; /* only if it has a frame of that number */
} Claim;

typedef struct Claims {
    Claim *list;
    int count;
    Arena *arena;
} Claims;

/* A path that cannot be resolved is left for its item to fail on. */
static void add_path(Claims *claims, const char *path, Claim claim)
{
    Error error = {0};
    Arena brief = {.error = &error};
    const char *resolved = path_resolve(path, &brief);
    Claim *list = resolved ? arena_grow(claims->arena, claims->list, claims->count, sizeof *list) : NULL;
    if (list) {
        claim.path = arena_format(claims->arena, "%s", resolved);
        claims->list = list;
        list[claims->count++] = claim;
    }
    arena_release(&brief);
}

static void add_claim(Claims *claims, const char *text, int item, bool writes)
{
    Arena brief = {.error = claims->arena->error};
    const char *name = writes ? "" : arena_format(claims->arena, "%s", text);
    add_path(claims, array_name_parse(text, &brief).path, (Claim){.name = name, .item = item, .writes = writes});
    arena_release(&brief);
}

static bool names_a_step(const Job *job, const char *name)
{
    for (int i = 0; i < job->step_count && ini_is_name(name); i++)
        if (text_same(job->steps[i].section.name, name))
            return true;
    return false;
}

/* A pattern that matches nothing is left for its item to fail on. */
static void add_claims_of_pattern(Claims *claims, const Entry *entry, int index, int item)
{
    Arena brief = {.error = &(Error){0}};
    size_t length = 0;
    const char *names = pattern_list_arrays(entry, index, index + 1, &length, &brief);
    for (size_t at = 0; names && at < length; at += strlen(names + at) + 1)
        add_claim(claims, names + at, item, false);
    arena_release(&brief);
}

/* The frames are not counted yet, so it claims its own name, and the files that some number would make of that. */
static void add_claims_of_frames(Claims *claims, const Entry *entry, int index, int item)
{
    Arena brief = {.error = &(Error){0}};
    const char *pattern = array_name_parse(pattern_of_item(entry, index, false, &brief), &brief).path, *exact = pattern;
    for (const char *at; (at = strstr(pattern, FRAME_VARIABLE));)
        pattern = arena_format(&brief, "%.*s[0-9]*%s", (int)(at - pattern), pattern, at + strlen(FRAME_VARIABLE));
    for (const char *at; (at = strstr(exact, FRAME_VARIABLE));)
        exact = arena_format(&brief, "%.*s+([0-9])%s", (int)(at - exact), exact, at + strlen(FRAME_VARIABLE));
    glob_t found = {0};
    pattern_match(pattern, pattern, &found, brief.error);
    for (size_t i = 0; i < found.gl_pathc; i++)
        if (fnmatch(exact, found.gl_pathv[i], FNM_EXTMATCH) == 0)
            add_path(claims, found.gl_pathv[i], (Claim){.name = "", .item = item, .writes = true, .perhaps = true});
    globfree(&found);
    arena_release(&brief);
}

static void add_claims_of_step(Claims *claims, const Job *job, const Section *section, int item)
{
    for (const Entry *entry = section->entries; entry < section->entries + section->entry_count; entry++) {
        const Key *key = section_key(section, entry->key);
        if (strcmp(key->name, "output") == 0)
            for (int i = 0; i < entry->item_count; i++) {
                add_claim(claims, entry->items[i], item, true);
                if (entry->names_frame && strstr(entry->items[i], FRAME_VARIABLE))
                    add_claims_of_frames(claims, entry, i, item);
            }
        else if (key->form && strcmp(key->form, FORM_ARRAYS) == 0)
            for (int i = 0; i < entry->item_count; i++) {
                if (!names_a_step(job, entry->items[i]))
                    add_claims_of_pattern(claims, entry, i, item);
            }
        else if (key->form && strstr(key->form, FORM_ARRAY) && !names_a_step(job, entry->value))
            add_claim(claims, entry->value, item, false);
    }
}

static int compare_claims(const void *left, const void *right)
{
    const Claim *a = left, *b = right;
    int order = strcmp(a->path, b->path);
    if (order == 0)
        order = b->writes - a->writes;
    if (order == 0)
        order = a->perhaps - b->perhaps;
    if (order == 0)
        order = strcmp(a->name, b->name);
    return order ? order : a->item - b->item;
}

static void sort_claims(Claims *claims)
{
    if (error_ok(claims->arena->error) && claims->count > 0)
        qsort(claims->list, claims->count, sizeof *claims->list, compare_claims);
}

/* Whatever can be found counts, even of an input that its item will fail on. */
static void add_files_behind(Claims *claims, Claim input)
{
    Error ignored = {0};
    Arena brief = {.error = &ignored};
    Source source = {.name = array_name_parse(input.name, &brief), .options.raw = true, .arena = &brief};
    source_probe(&source, &ignored);
    for (int i = 1; i < source.files.count; i++)
        add_path(claims, source.files.list[i]->path, (Claim){.name = "", .item = input.item});
    arena_release(&brief);
}

/*
 * Links, virtual sources and raw files. Finding them means opening every input, which only an output that exists
 * already makes worth while. Two readers of one input stand for all, since any writer is not one of them.
 */
static void add_indirect_claims(Claims *claims)
{
    int count = claims->count, readers = 0;
    bool replaces = false;
    for (int i = 0; i < count && !replaces; i++)
        replaces = claims->list[i].writes && access(claims->list[i].path, F_OK) == 0;
    for (int i = 0; i < count && replaces && error_ok(claims->arena->error); i++) {
        Claim claim = claims->list[i], before = claims->list[i - (i > 0)];
        bool same_input = i > 0 && strcmp(claim.name, before.name) == 0;
        if (claim.writes || (same_input && claim.item == before.item))
            continue;
        readers = same_input ? readers + 1 : 1;
        if (readers <= 2)
            add_files_behind(claims, claim);
    }
}

/* An item may add datasets to a file that only it reads. Its own plan knows its frames. */
static bool is_clash(const Claim *writer, const Claim *other)
{
    if (!writer->writes || other->perhaps)
        return false;
    const Format *format = format_of_output(other->path);
    bool replaces = format && format->writer && !format->writer->check_place;
    return writer->item != other->item || (!other->writes && replaces && !writer->perhaps);
}

static bool refuse_clash(const Claim *writer, const Claim *other, char *const *files, const BatchJob *batch)
{
    Error *error = batch->arena->error;
    if (writer->item == THE_REPORT)
        return error_set(error, STATUS_REFUSED, "the report would replace %s, which the item %s %s", writer->path,
                         files[other->item], other->writes ? "writes" : "reads");
    if (other->writes)
        return error_set(error, STATUS_REFUSED,
                         "the items %s and %s would both write %s; give each its own file, such as with ${STEM}",
                         files[writer->item], files[other->item], writer->path);
    return error_set(error, STATUS_REFUSED, "the item %s would write %s, which %s reads; write to another folder",
                     files[writer->item], writer->path, writer->item == other->item ? "it" : "another item");
}

/* Such an output is an item of any later run, and of any shard that starts later. */
static void check_future_items(const BatchJob *batch, const Claims *claims)
{
    const Entry *entry = batch->settings->foreach;
    for (int p = 0; p < entry->item_count; p++) {
        Error error = {0};
        Arena brief = {.error = &error};
        const char *pattern = pattern_of_item(entry, p, true, &brief), *found = NULL;
        for (const Claim *claim = claims->list; error_ok(&error) && !found && claim < claims->list + claims->count;
             claim++)
            if (claim->writes && fnmatch(pattern, claim->path, FNM_PATHNAME | FNM_PERIOD) == 0 &&
                access(claim->path, F_OK) != 0)
                found = claim->path;
        arena_release(&brief);
        if (found && batch->settings->shard_count > 1)
            error_set(batch->arena->error, STATUS_REFUSED,
                      "%s: the output %s would be an item of the other shards; write to another folder", entry->origin,
                      found);
        else if (found)
            log_warning(batch->log,
                        "%s: the output %s will be an item if the job runs again; another folder would avoid that",
                        entry->origin, found);
    }
}

bool claims_check(const BatchJob *batch, char *const *files, int count, bool *report_clashes)
{
    Error *error = batch->arena->error;
    Arena kept = {.error = error};
    Claims claims = {.arena = &kept};
    if (batch->report_file)
        add_path(&claims, batch->report_file, (Claim){.name = "", .item = THE_REPORT, .writes = true});
    for (int item = 0; item < count && error_ok(error); item++) {
        Arena brief = {.error = error};
        Job job;
        if (load_item(&job, batch->text, files[item], item % batch->settings->shard_count, &brief))
            for (int i = 0; i < job.step_count; i++)
                add_claims_of_step(&claims, &job, &job.steps[i].section, item);
        arena_release(&brief);
    }
    sort_claims(&claims);
    add_indirect_claims(&claims);
    sort_claims(&claims);
    for (int first = 0, i = 1; i < claims.count && error_ok(error); i++) {
        const Claim *writer = &claims.list[first], *other = &claims.list[i];
        if (strcmp(writer->path, other->path) != 0)
            first = i;
        else if (is_clash(writer, other)) {
            refuse_clash(writer, other, files, batch);
            *report_clashes = writer->item == THE_REPORT;
        }
    }
    if (error_ok(error))
        check_future_items(batch, &claims);
    arena_release(&kept);
    return error_ok(error);
}
