/* A job from its file to its report. */
#include "cli/run.h"

#include "cli/batch.h"
#include "cli/launch.h"
#include "cli/preview.h"
#include "comm/transport/connect.h"
#include "run/lifecycle.h"
#include "run/load.h"

#include <unistd.h>

/* Everything before the first step. The GPU starts while inputs are opened and outputs laid out. */
static bool prepare(Invocation *call, Run *run)
{
    const Settings *settings = &call->settings;
    Job job;
    if (error_ok(call->arena->error) && load_job(&job, &call->text, call->arena))
        plan_build(&run->plan, &job);
    invocation_check_report(call, &run->plan);
    const char *path =
        settings->checkpoint ? arena_format(call->arena, "%s/checkpoint.h5", settings->checkpoint) : NULL;
    if (!run_agree(run) || !run_begin(run, path, settings, call->flags->plan))
        return false;
    if (settings->resume && !path)
        log_warning(call->log, "resume has nothing to go on from, since the job has no checkpoint folder");
    if (invocation_open_machine(call) &&
        exchange_set_up(&run->context->exchange, call->team, &call->machine.device, call->log, settings->transport,
                        call->machine.node.host) &&
        run_equip(run, &call->machine, settings))
        run_place(run, call->machine.budget);
    error_as_refusal(call->arena->error);
    return team_agree(call->team, call->arena->error);
}

static void run_once(Invocation *call)
{
    Context context = {.team = call->team,
                       .log = call->log,
                       .error = call->arena->error,
                       .device = &call->machine.device,
                       .one_node = call->machine.node.size == call->team->size,
                       .pool = pool_create(&call->machine.device, &context.exchange)};
    Run run = {.plan = {.arena = call->arena,
                        .log = call->log,
                        .input_log = call->log,
                        .ranks = call->report.ranks,
                        .host_budget = call->settings.host_bytes,
                        .team = call->team,
                        .threads = machine_threads(&call->machine, &call->settings),
                        .may_stop = call->settings.checkpoint != NULL,
                        .fuses = call->settings.fuse,
                        .has_checkpoints = call->settings.checkpoint != NULL},
               .context = &context};
    bool ready = prepare(call, &run);
    Log plan_log = invocation_plan_log(call);
    if (ready && call->flags->plan)
        preview_print(&run.plan, &call->machine, &plan_log);
    bool done = ready && !call->flags->plan && execute_run(&run);
    pool_drain(&context.pool);
    ring_close(&context.ring);
    if (ready)
        call->report.transport = exchange_label(&context.exchange, call->team);
    exchange_close(&context.exchange);
    run_end(&run);
    call->report.plan = &run.plan;
    invocation_report(call, done);
}

static bool start(Invocation *call, const Flags *flags, const Team *team, const Log *log, Arena *arena)
{
    *call = (Invocation){.flags = flags,
                         .team = team,
                         .log = &call->own_log,
                         .arena = arena,
                         .start = clock_now(),
                         .own_log = *log,
                         .text = {.overrides = flags->overrides, .override_count = flags->override_count},
                         .settings.report = flags_setting(flags, "report"),
                         .report = {.error = arena->error, .ranks = flags->ranks ? flags->ranks : team->size}};
    launch_warn_of_copies(team->size);
    if (load_text(&call->text, &call->settings, flags->argument, team, arena))
        machine_start(&call->machine, &call->settings, team);
    call->own_log.withholds_results = call->settings.report && report_stream(call->settings.report) == STDOUT_FILENO;
    error_as_refusal(arena->error);
    return error_ok(arena->error);
}

bool run_job(const Flags *flags, const Team *team, const Log *log, Arena *arena)
{
    Invocation call;
    if (start(&call, flags, team, log, arena) && call.settings.foreach)
        batch_run(&call);
    else
        run_once(&call);
    machine_close(&call.machine);
    return team_agree(team, arena->error);
}

bool run_devices(const Flags *flags, const Team *team, const Log *log, Arena *arena)
{
    Invocation call;
    if (start(&call, flags, team, log, arena) && invocation_open_machine(&call))
        machine_print(&call.machine, team, &(Log){.speaks = log->speaks});
    machine_close(&call.machine);
    return error_ok(arena->error);
}
