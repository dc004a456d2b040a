#include "cli/early.h"
#include "cli/help.h"
#include "cli/list.h"
#include "cli/run.h"
#include "cli/signals.h"
#include "config.h"
#include "formats/library.h"

#include <signal.h>

__attribute__((section(".preinit_array"), used)) static __typeof__(early_start) *const EARLY = early_start;

static void obey(const Flags *flags, const Team *team, Arena *arena)
{
    Log log = {.speaks = team->rank == 0, .quiet = flags->quiet}, loud = {.speaks = log.speaks};
    switch (flags->command) {
    case COMMAND_HELP:
        help_print(flags->argument, &loud, arena);
        break;
    case COMMAND_VERSION:
        log_result(&loud, "%s", PACKAGE_STRING);
        break;
    case COMMAND_DEVICES:
        run_devices(flags, team, &log, arena);
        break;
    case COMMAND_LIST:
        if (team->rank == 0)
            list_print(flags->argument, &loud, arena);
        team_agree(team, arena->error);
        break;
    case COMMAND_RUN:
        run_job(flags, team, &log, arena);
        break;
    }
}

int main(int argc, char **argv)
{
    signal(SIGXFSZ, SIG_IGN); /* a limit on file size is then an error like any other */
    io_start();
    signals_listen();
    Team team = team_start(&argc, &argv);
    if (team.rank == 0)
        signals_speak();
    Error error = {0};
    Arena arena = {.error = &error};
    Flags flags;
    flags_parse(&flags, argc, argv, &arena);
    if (team_agree(&team, &error))
        obey(&flags, &team, &arena);
    log_error(&(Log){.speaks = team.rank == 0}, &error);
    signals_settle(error.status);
    arena_release(&arena);
    team_stop(&team);
    return signals_exit_status(error.status);
}
