/* One command, from its job text to its report. */
#ifndef CLI_INVOCATION_H
#define CLI_INVOCATION_H

#include "cli/flags.h"
#include "cli/report.h"

typedef struct Invocation {
    const Flags *flags;
    const Team *team; /* all ranks */
    const Log *log;
    Arena *arena;
    double start;
    Log own_log; /* what `log` points to */

    JobText text;
    Settings settings;
    Machine machine; /* started, once the settings are good */
    Report report;
    const char *report_path; /* on rank 0, once its place is checked */
} Invocation;

/* Checks the report's place against the files of this plan, which may be unfinished or empty. Not collective. */
void invocation_check_report(Invocation *call, const Plan *plan);
/* Where the text of --plan goes: nowhere, if its JSON goes to standard output. */
Log invocation_plan_log(const Invocation *call);
/* Opens the machine, and warns of a launch that wastes it. Collective. */
bool invocation_open_machine(Invocation *call);
/* Prints the report if the job was `done`, and writes it in any case. Collective. */
void invocation_report(Invocation *call, bool done);

#endif
