#include "job/job.h"

#include "core/text.h"
#include "job/encoding.h"
#include "job/ini.h"

#include <stdio.h>
#include <stdlib.h>

static bool apply_override(Ini *ini, const Override *override)
{
    Section *section = ini_find(ini, override->section);
    if (!section) {
        Guess guess = {.word = override->section};
        for (int i = 0; i < ini->section_count; i++)
            guess_consider(&guess, ini->sections[i].name);
        return error_set(ini->arena->error, STATUS_REFUSED, "%s: the job has no step [%.80s]%s", override->origin,
                         override->section, guess_hint(&guess).text);
    }
    Entry *entry = section_entry(section, override->key);
    if (!entry)
        entry = ini_add_entry(section, override->key, override->origin);
    if (!entry)
        return false;
    *entry = (Entry){.key = entry->key, .value = override->value, .origin = override->origin};
    if (override->literal) {
        entry->items = (const char **)&override->value;
        entry->item_count = 1;
    }
    return true;
}

static bool expand_values(const Section *section, Variables variables, size_t *room)
{
    for (int i = 0; i < section->entry_count; i++) {
        Entry *entry = &section->entries[i];
        if (!entry->items && !value_expand(entry, entry->value, variables, room, section->arena))
            return false;
    }
    return true;
}

static bool step_resolve(Step *step, const Grammar *grammar)
{
    Section *section = &step->section;
    if (section->is_loop) {
        section->tables[0] = grammar->loop_keys;
        return section_check_keys(section);
    }
    const Entry *entry = section_entry(section, "op");
    const char *implied = section_entry(section, "formula") ? "eval" : "";
    Guess guess = {.word = entry ? entry->value : implied, .careful = true};
    char known[512] = "";
    for (int i = 0; i < grammar->op_count; i++) {
        const Syntax *op = grammar->ops[i];
        if (text_same(op->name, guess.word)) {
            step->op = i;
            section->tables[0] = op->keys;
            section->tables[1] = op->family_keys;
            section->tables[2] = grammar->step_keys;
            return section_check_keys(section);
        }
        guess_consider(&guess, op->name);
        text_append(known, sizeof known, "%s%s", i ? ", " : "; the ops are ", op->name);
    }
    if (!entry && section_entry(section, "times"))
        return section_refuse(section, NULL, "[%s] has no op; a loop stands between [repeat NAME] and [end NAME]",
                              section->name);
    if (!entry)
        return section_refuse(section, NULL, "[%s] needs the key 'op'%s", section->name, known);
    return section_refuse(section, "op", "unknown op '%.80s' in [%s]%s", entry->value, section->name,
                          guess.best ? guess_hint(&guess).text : known);
}

bool job_read(Job *job, const JobText *text, const Grammar *grammar, Arena *arena)
{
    Ini ini = {.arena = arena};
    char *decoded = encoding_decode(text->name, text->bytes, text->length, arena);
    if (!decoded || !ini_parse(&ini, text->name, decoded))
        return false;
    if (!ini_find(&ini, "job") && !ini_add_section(&ini, "job", text->name))
        return false;
    for (int i = 0; i < text->override_count; i++)
        if (!apply_override(&ini, &text->overrides[i]))
            return false;

    size_t room = MAX_EXPANDED_BYTES;
    *job = (Job){.steps = arena_allocate(arena, ini.section_count * sizeof *job->steps)};
    for (int i = 0; i < ini.section_count && error_ok(arena->error); i++) {
        const Section *section = &ini.sections[i];
        bool settings = text_same(section->name, "job");
        if (!settings && text->settings_only)
            continue;
        if (!expand_values(section, text->variables, &room))
            return false;
        if (settings) {
            job->settings = *section;
            job->settings.tables[0] = grammar->job_keys;
            section_check_keys(&job->settings);
        } else {
            job->steps[job->step_count].section = *section;
            step_resolve(&job->steps[job->step_count++], grammar);
        }
    }
    return error_ok(arena->error);
}

bool job_ends_loop(const Job *job, const Step *step)
{
    return step->section.loop &&
           (step + 1 == job->steps + job->step_count || step[1].section.loop != step->section.loop);
}

const char *job_describe(const Job *job, Arena *arena)
{
    char *text = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&text, &length);
    for (int s = 0; stream && s < job->step_count; s++) {
        const Section *section = &job->steps[s].section;
        fprintf(stream, "%s[%s%s]\n", s ? "\n" : "", section->is_loop ? "repeat " : "", section->name);
        for (int i = 0; i < section->entry_count; i++) {
            fprintf(stream, "%s = ", section->entries[i].key);
            for (const char *c = section->entries[i].value; *c; c++)
                fprintf(stream, *c == '\n' ? "%c    " : "%c", *c);
            fputc('\n', stream);
        }
        if (job_ends_loop(job, &job->steps[s]))
            fprintf(stream, "\n[end %s]\n", section->loop);
    }
    if (!stream || fclose(stream) != 0)
        error_set(arena->error, STATUS_FAILED, "out of host memory");
    char *kept = arena_text(arena, text ? text : "", length);
    free(text);
    text_make_printable(kept);
    return kept;
}
