/* A job file: its encoding, syntax and variables, and then every kind of value. */
#include "fuzz.h"

#include "core/text.h"
#include "job/carry.h"
#include "job/ini.h"
#include "job/job.h"

static const Key SETTINGS[] = {{"threads", "N"}, {"host_memory", "SIZE"}, {0}};
static const Key STEP[] = {{"op", "NAME"}, {"output", "LIST"}, {0}};
static const Key MEAN[] = {{"input", "ARRAY", NULL, "the array", true}, {"size", "N", "3"}, {"weights", "ROWS"}, {0}};
static const Key FILTER[] = {{"boundary", "reflect wrap keep", "reflect"}, {"sigma", "X", "1"}, {0}};
static const Key LOOP[] = {{"times", "N", NULL, "the rounds", true}, {"carry", "PAIRS"}, {"until", "TEXT"}, {0}};
static const Syntax *const OPS[] = {&(const Syntax){"mean", MEAN, FILTER}, &(const Syntax){"stencil", MEAN, NULL}};
static const char *const VARIABLES[] = {"HOME=/home/me", "A=a, \"b\" ${A}", "EMPTY=", NULL};

/* Reads the entry in every way that an op might, each with an error of its own. */
static void read_value(const Section *section, const Entry *entry)
{
    for (int way = 0; way < 10; way++) {
        Error error = {0};
        Arena arena = {.error = &error};
        Section own = *section;
        own.arena = &arena;
        int pair[2] = {1, 1};
        double numbers[2];
        if (way == 0)
            section_number(&own, entry->key);
        else if (way == 1)
            pair[0] = (int)section_integer(&own, entry->key, 0, 9);
        else if (way == 2)
            section_flag(&own, entry->key);
        else if (way == 3)
            REQUIRE((section_bytes(&own, entry->key) > 0) == error_ok(&error));
        else if (way == 4)
            REQUIRE(section_words(&own, entry->key, (const char *[3]){0}, 3) <= 3);
        else if (way == 5)
            section_integer_pair(&own, entry->key, 0, 9, pair);
        else if (way == 6)
            REQUIRE((carry_parse((CarriedNames[MAX_CARRIES]){{0}}, &own, entry->key) > 0) == error_ok(&error));
        else if (way == 7)
            section_number_pair(&own, entry->key, numbers);
        else if (way == 8)
            REQUIRE(section_integer_triple(&own, entry->key, -9, 9, (int[3]){0}) <= 3);
        else
            REQUIRE((section_number_triple(&own, entry->key, (double[3]){0}) > 0) == error_ok(&error));
        REQUIRE(pair[0] >= 0 && pair[0] <= 9 && pair[1] >= 0 && pair[1] <= 9);
        require_verdict(error_ok(&error), &error);
        arena_release(&arena);
    }
}

static void check_section(const Section *section)
{
    REQUIRE(ini_is_name(section->name));
    for (const Entry *entry = section->entries; entry < section->entries + section->entry_count; entry++) {
        REQUIRE(*entry->value && entry->item_count > 0 && section_entry(section, entry->key) == entry);
        for (int i = 0; i < entry->item_count; i += 1 + i)
            REQUIRE(strstr(entry->value, entry->items[i]));
        read_value(section, entry);
    }
}

/* Each loop is its header and then at least one step, with nothing else between. */
static void check_loops(const Job *job)
{
    const char *open = NULL;
    for (const Step *step = job->steps; step < job->steps + job->step_count; step++) {
        REQUIRE(!step->section.is_loop || (!open && !job_ends_loop(job, step)));
        open = step->section.is_loop ? step->section.name : open;
        REQUIRE(step->section.loop == open);
        open = job_ends_loop(job, step) ? NULL : open;
    }
    REQUIRE(!open);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Error error = {0};
    Arena arena = {.error = &error};
    Job job;
    JobText text = {"job.ini", (const char *)data, size, VARIABLES};
    require_verdict(job_read(&job, &text, &(Grammar){SETTINGS, STEP, LOOP, OPS, COUNT_OF(OPS)}, &arena), &error);
    if (error_ok(&error)) {
        if (job.settings.entry_count > 0)
            check_section(&job.settings);
        for (int i = 0; i < job.step_count; i++)
            check_section(&job.steps[i].section);
        check_loops(&job);
        REQUIRE(!strchr(job_describe(&job, &arena), '\033'));
    }
    text_make_printable(error.message);
    REQUIRE(!strchr(error.message, '\033'));
    arena_release(&arena);
    return 0;
}
