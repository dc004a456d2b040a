#include "cli/help.h"

#include "cli/flags.h"
#include "ops/loop/repeat.h"
#include "run/settings.h"

#include <ctype.h>

enum { NAME_WIDTH = 28 };

static void print_key(const Log *log, const char *name, const char *joint, const Key *key, Arena *arena)
{
    char *form = arena_format(arena, "%s", key->form ? key->form : "");
    for (char *space = strchr(form, ' '); space && islower((unsigned char)*form); space = strchr(space, ' '))
        *space = '|';
    const char *usage = arena_format(arena, "%s%s%s", name, *form ? joint : "", form);
    if (strlen(usage) > NAME_WIDTH) {
        log_result(log, "  %s", usage);
        usage = "";
    }
    const char *remark = key->required   ? " (required)"
                         : key->fallback ? arena_format(arena, " (default %s)", key->fallback)
                                         : "";
    log_result(log, "  %-*s %s%s", NAME_WIDTH, usage, key->help, remark);
}

static void print_keys(const Log *log, const Key *keys, bool as_flags, Arena *arena)
{
    for (const Key *key = keys; key && key->name; key++)
        print_key(log, as_flags ? flag_name(key, arena) : key->name, as_flags ? "=" : " = ", key, arena);
}

static void print_overview(const Log *log, Arena *arena)
{
    log_result(log, "Usage: [mpirun -np N] gpubatch [FLAG]... JOB.ini\n\n"
                    "Multiplies matrices and filters images on GPUs, split among MPI ranks.\n\nOps:");
    for (int i = 0; i < OP_COUNT; i++)
        log_result(log, "  %-10s %s", OPS[i]->syntax.name, OPS[i]->summary);
    log_result(log, "\nFlags that are also keys of [job]:");
    print_keys(log, JOB_KEYS, true, arena);
    log_result(log, "\nOther flags:");
    print_keys(log, FLAG_KEYS, true, arena);
    log_result(log, "\nLoops %s; see --help %s.", OP_REPEAT.summary, OP_REPEAT.syntax.name);
    log_result(log, "\nExit status: 0 done, 1 failed, 2 refused before any work, 3 a check found a difference,\n"
                    "4 a tolerance or an until was not met, 75 stopped by SIGUSR1; run again with --resume.");
}

bool help_print(const char *topic, const Log *log, Arena *arena)
{
    if (!topic) {
        print_overview(log, arena);
        return true;
    }
    Guess guess = {.word = topic, .careful = true};
    for (int i = 0; i <= OP_COUNT; i++) {
        const Op *op = i < OP_COUNT ? OPS[i] : &OP_REPEAT;
        const Syntax *syntax = &op->syntax;
        guess_consider(&guess, syntax->name);
        if (!text_same(topic, syntax->name))
            continue;
        log_result(log, "%s: %s\n\nKeys:", syntax->name, op->summary);
        print_keys(log, syntax->keys, false, arena);
        print_keys(log, syntax->family_keys, false, arena);
        print_keys(log, op == &OP_REPEAT ? NULL : STEP_KEYS, false, arena);
        log_result(log, "\nExample:\n\n%.*s", (int)strlen(op->example) - 1, op->example);
        return true;
    }
    return error_set(arena->error, STATUS_REFUSED, "there is no op '%.80s'%s", topic,
                     guess.best ? guess_hint(&guess).text : "; gpubatch --help lists them");
}
