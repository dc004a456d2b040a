#include "cli/invocation.h"

#include "cli/launch.h"

/* A plan does not replace the report of the job's last run, unless a flag says so. */
static bool writes_report(const Invocation *call)
{
    return !call->flags->plan || flags_setting(call->flags, "report");
}

void invocation_check_report(Invocation *call, const Plan *plan)
{
    if (call->team->rank != 0 || !call->settings.report)
        return;
    const char *path = report_check(call->settings.report, call->flags->argument, plan, call->arena->error);
    call->report_path = writes_report(call) ? path : NULL;
}

Log invocation_plan_log(const Invocation *call)
{
    return (Log){.speaks = call->log->speaks && !(writes_report(call) && call->log->withholds_results)};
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
    call->report.of_plan = call->flags->plan && error_ok(call->arena->error);
    if (done)
        report_print(&call->report, call->log);
    if (call->report_path)
        report_write(&call->report, call->report_path, call->log, call->arena->error);
}
