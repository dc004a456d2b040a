#include "cli/invocation.h"

#include "cli/launch.h"

void invocation_check_report(Invocation *call, const Plan *plan)
{
    if (call->team->rank != 0 || !call->settings.report)
        return;
    const char *path = report_check(call->settings.report, call->flags->argument, plan, call->arena->error);
    call->report_path = call->flags->plan ? NULL : path;
}

bool invocation_open_machine(Invocation *call)
{
    Error *error = call->arena->error;
    if (machine_open(&call->machine, &call->settings, call->team, call->log, error))
        launch_warn(call->machine.rank_infos, call->team->size, call->settings.threads != 0, call->log);
    call->report.machine = call->machine.device.backend ? &call->machine : NULL;
    error_as_refusal(error);
    return error_ok(error);
}

void invocation_report(Invocation *call, bool done)
{
    call->report.seconds = clock_now() - call->start;
    team_slowest(call->team, &call->report.seconds, 1);
    if (done)
        report_print(&call->report, call->log);
    if (call->report_path)
        report_write(&call->report, call->report_path, call->log, call->arena->error);
}
