#include "cli/flags.h"

#include "core/text.h"
#include "run/settings.h"

#include <stdlib.h>

enum { MOST_PLANNED_RANKS = 65536 };

const Key FLAG_KEYS[] = {
    {"set", "STEP.KEY=VALUE", NULL, "set a key of a step, over what the job file says", false},
    {"plan", NULL, NULL, "check the job and show its chains, bands, methods and memory; write only a --report", false},
    {"ranks", "N", NULL, "with --plan, plan for this many ranks", false},
    {"devices", NULL, NULL, "show each rank's host, GPU and cores", false},
    {"list", "FILE", NULL, "show the arrays in a file, as a job would read them", false},
    {"quiet", NULL, NULL, "print only warnings and errors", false},
    {"help", NULL, NULL, "show this page; with an op's name, its keys and a job that uses it", false},
    {"version", NULL, NULL, "show the version", false},
    {0},
};

const char *flag_name(const Key *key, Arena *arena)
{
    char *name = arena_format(arena, "--%s", key->name);
    for (char *c = strchr(name, '_'); c; c = strchr(c, '_'))
        *c = '-';
    return name;
}

static const Key *find_flag(const Key *keys, Guess *guess, Arena *arena)
{
    for (const Key *key = keys; key->name; key++) {
        const char *name = flag_name(key, arena);
        if (text_same(name, guess->word) ||
            (strncmp(guess->word, "--", 2) == 0 && text_same(key->name, guess->word + 2)))
            return key;
        guess_consider(guess, name);
    }
    return NULL;
}

static bool add_set(Flags *flags, const char *text, Arena *arena)
{
    size_t section = strcspn(text, ".="), key = strcspn(text, "=");
    if (section == 0 || text[section] != '.' || key == section + 1 || !text[key])
        return error_set(arena->error, STATUS_REFUSED, "--set takes STEP.KEY=VALUE, not '%.80s'", text);
    flags->overrides[flags->override_count++] =
        (Override){.section = arena_text(arena, text, section),
                   .key = arena_text(arena, text + section + 1, key - section - 1),
                   .value = text + key + 1,
                   .origin = arena_format(arena, "--set %.*s", (int)key, text)};
    return true;
}

static bool set_argument(Flags *flags, const char *word, Error *error)
{
    if (flags->argument)
        return error_set(error, STATUS_REFUSED, "give one job file, not both '%s' and '%s'", flags->argument, word);
    flags->argument = word;
    return true;
}

static bool set_ranks(Flags *flags, const char *text, Error *error)
{
    char *end = NULL;
    long ranks = text ? strtol(text, &end, 10) : 0;
    flags->ranks = (int)ranks;
    return (ranks >= 1 && ranks <= MOST_PLANNED_RANKS && !*end) ||
           error_set(error, STATUS_REFUSED, "--ranks takes a whole number from 1 to %d, not '%.40s'",
                     MOST_PLANNED_RANKS, text);
}

static bool apply_own(Flags *flags, const char *name, const char *value, Arena *arena)
{
    static const char *const COMMANDS[] = {
        [COMMAND_HELP] = "help", [COMMAND_VERSION] = "version", [COMMAND_DEVICES] = "devices", [COMMAND_LIST] = "list"};
    if (strcmp(name, "set") == 0)
        return add_set(flags, value, arena);
    if (strcmp(name, "ranks") == 0)
        return set_ranks(flags, value, arena->error);
    flags->plan |= strcmp(name, "plan") == 0;
    flags->quiet |= strcmp(name, "quiet") == 0;
    for (int command = COMMAND_HELP; command < COUNT_OF(COMMANDS); command++)
        if (strcmp(name, COMMANDS[command]) == 0 && flags->command != COMMAND_HELP)
            flags->command = command;
    return !value || set_argument(flags, value, arena->error);
}

/* Returns how many words the flag took, or 0. */
static int parse_flag(Flags *flags, char **words, Arena *arena)
{
    const char *word = strcmp(words[0], "-h") == 0 ? "--help" : strcmp(words[0], "-q") == 0 ? "--quiet" : words[0];
    size_t length = strcspn(word, "=");
    Guess guess = {.word = arena_text(arena, word, length)};
    const Key *setting = find_flag(JOB_KEYS, &guess, arena),
              *key = setting ? setting : find_flag(FLAG_KEYS, &guess, arena);
    if (!key)
        return error_set(arena->error, STATUS_REFUSED, "unknown flag '%.80s'%s", guess.word,
                         guess.best ? guess_hint(&guess).text : "; see gpubatch --help");
    const char *value = word[length] ? word + length + 1 : NULL;
    int taken = 1;
    if (!value && key->form && strcmp(key->form, FORM_FLAG) == 0)
        value = "yes";
    else if (!value && key->form && words[1] && strncmp(words[1], "--", 2) != 0)
        value = words[taken++];
    if (key->form && (!value || !*value))
        return error_set(arena->error, STATUS_REFUSED, "%s needs a value: %s", guess.word, key->form);
    if (!key->form && value && strcmp(key->name, "help") != 0)
        return error_set(arena->error, STATUS_REFUSED, "%s takes no value", guess.word);
    if (!setting)
        return apply_own(flags, key->name, value, arena) ? taken : 0;
    flags->overrides[flags->override_count++] =
        (Override){.section = "job", .key = key->name, .value = value, .origin = guess.word, .literal = true};
    return taken;
}

bool flags_parse(Flags *flags, int argc, char **argv, Arena *arena)
{
    *flags = (Flags){.overrides = arena_allocate(arena, argc * sizeof *flags->overrides)};
    bool plain = false; /* after "--" */
    for (int i = 1; i < argc && error_ok(arena->error);) {
        if (plain || argv[i][0] != '-' || !argv[i][1]) {
            set_argument(flags, argv[i++], arena->error);
        } else if (strcmp(argv[i], "--") == 0) {
            plain = true;
            i++;
        } else {
            i += parse_flag(flags, argv + i, arena);
        }
    }
    if (flags->ranks && !flags->plan)
        error_set(arena->error, STATUS_REFUSED, "--ranks goes with --plan; to run on several ranks, use mpirun -np N");
    if (flags->command == COMMAND_RUN && !flags->argument)
        error_set(arena->error, STATUS_REFUSED,
                  "give a job file, as in: mpirun -np 4 gpubatch job.ini; see gpubatch --help");
    return error_ok(arena->error);
}

const char *flags_setting(const Flags *flags, const char *key)
{
    for (int i = flags->override_count - 1; i >= 0; i--)
        if (flags->overrides[i].literal && strcmp(flags->overrides[i].key, key) == 0)
            return flags->overrides[i].value;
    return NULL;
}
