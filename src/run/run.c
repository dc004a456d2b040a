/* A job from its file to its report. */
#include "run/run.h"

#include "io/file.h"
#include "run/execute.h"
#include "run/load.h"
#include "run/preview.h"
#include "run/report.h"

#include <stdlib.h>
#include <unistd.h>

/* Ranks that saw different files under one name would plan different messages, and hang or worse. */
static bool check_same_inputs(const Plan *plan, const Team *team)
{
    for (int i = 0; i < plan->source_count; i++) {
        const Source *source = plan->sources[i];
        const ArrayInfo *info = &source->info;
        int64_t mine[] = {info->type,    info->layout,   info->frames,        info->rows,
                          info->columns, info->channels, source->seen.st_size};
        int64_t first[COUNT_OF(mine)];
        memcpy(first, mine, sizeof first);
        team_broadcast(team, 0, first, sizeof first);
        if (memcmp(first, mine, sizeof first) != 0)
            error_set(plan->arena->error, STATUS_REFUSED,
                      "rank %d and rank 0 see different files as %s; all ranks need one file system", team->rank,
                      source->name.path);
    }
    return team_agree(team, plan->arena->error);
}

static bool choose_scratch(const Settings *settings, const Plan *plan, Context *context)
{
    const char *temporary = getenv("TMPDIR");
    context->scratch_folder = settings->scratch ? settings->scratch : temporary && *temporary ? temporary : "/var/tmp";
    int fd = settings->scratch || plan->peak[STORE_SCRATCH] > 0
                 ? file_open_scratch(context->scratch_folder, 0, &(bool){false}, context->error)
                 : -1;
    if (fd >= 0)
        close(fd);
    return error_ok(context->error);
}

static void load_libraries(const Plan *plan, Device *device)
{
    for (int i = 0; i < plan->task_count && error_ok(device->error); i++)
        if (plan->tasks[i]->uses_blas) {
            device->backend->load_blas(device);
            error_prefix(device->error, section_origin(plan->tasks[i]->section, "method"));
        }
}

/* The report is written however the job ends, unless its own place is at fault. */
static const char *check_report(const Settings *settings, const Flags *flags, const Plan *plan, const Team *team)
{
    if (team->rank != 0 || !settings->report)
        return NULL;
    Error error = {0};
    Arena arena = {.error = &error};
    bool good = report_check(settings->report, flags->argument, &plan->outputs, &arena);
    arena_release(&arena);
    if (!good)
        error_set(plan->arena->error, STATUS_REFUSED, "%s", error.message);
    return good && !flags->plan ? settings->report : NULL;
}

static void write_report(const Report *report, const char *path, const Log *log, Error *job_error)
{
    Error error = {0};
    Arena arena = {.error = &error};
    if (!report_write(report, path, &arena)) {
        if (error_ok(job_error))
            error_set(job_error, STATUS_FAILED, "%s", error.message);
        else
            log_warning(log, "%s", error.message);
    }
    arena_release(&arena);
}

static void check_convergence(const Plan *plan, Error *error)
{
    for (const PlannedStep *step = plan->steps; step->section; step++)
        if (step->outcome.unconverged)
            error_set(error, STATUS_UNCONVERGED,
                      "[%s] did not meet its tolerance in %lld iterations: %s; the outputs are written",
                      step->section->name, (long long)step->outcome.iterations,
                      isfinite(step->outcome.last_change)
                          ? arena_format(plan->arena, "the last change was %g", step->outcome.last_change)
                          : "it holds NaN or Inf");
}

/* Opens the machine, and fits the plan to it. */
static bool settle(Plan *plan, Machine *machine, const Settings *settings, Context *context)
{
    if (machine_open(machine, settings, context->team, context->log, context->error)) {
        context->most_threads = machine->most_threads;
        context->tensor = machine->tensor;
        context->verify = settings->verify;
        load_libraries(plan, &machine->device);
        if (error_ok(context->error) && plan_place(plan, context, machine->budget))
            choose_scratch(settings, plan, context);
    }
    error_as_refusal(context->error);
    return team_agree(context->team, context->error);
}

bool run_job(const Flags *flags, const Team *team, const Log *log, Arena *arena)
{
    double start = clock_now();
    Error *error = arena->error;
    Job job = {0};
    Settings settings = {.report = flags_setting(flags, "report")};
    Plan plan = {.arena = arena, .log = log, .ranks = flags->ranks ? flags->ranks : team->size};
    Machine machine = {0};
    Context context = {.team = team, .log = log, .error = error, .device = &machine.device};
    Report report = {.error = error, .plan = &plan};

    /* The GPU starts while inputs are opened and outputs laid out. */
    if (load_job(&job, flags, team, arena))
        settings_read(&settings, &job.settings);
    if (team_agree(team, error)) {
        machine_start(&machine, &settings, team);
        plan.host_budget = settings.host_bytes;
        plan_build(&plan, &job);
    }
    const char *report_path = check_report(&settings, flags, &plan, team);
    bool checked = team_agree(team, error) && check_same_inputs(&plan, team);
    error_as_refusal(error);
    bool settled = checked && (flags->plan || outputs_begin(&plan.outputs, team, machine.node.size == team->size)) &&
                   settle(&plan, &machine, &settings, &context);
    report.machine = machine.device.backend ? &machine : NULL;
    if (settled && flags->plan)
        preview_print(&plan, &machine, &(Log){.speaks = log->speaks});
    bool done = settled && !flags->plan && execute_plan(&plan, &context, &report.steps_done);
    outputs_end(&plan.outputs);
    report.seconds = clock_now() - start;
    team_slowest(team, &report.seconds, 1);
    if (done) {
        report_print(&report, log);
        check_convergence(&plan, error);
    }
    if (report_path)
        write_report(&report, report_path, log, error);
    machine_close(&machine);
    return team_agree(team, error);
}

bool run_devices(const Flags *flags, const Team *team, const Log *log, Arena *arena)
{
    Job job;
    Settings settings;
    Machine machine = {0};
    if (load_job(&job, flags, team, arena) && settings_read(&settings, &job.settings)) {
        machine_start(&machine, &settings, team);
        if (machine_open(&machine, &settings, team, log, arena->error))
            machine_print(&machine, team, &(Log){.speaks = log->speaks}, arena->error);
    }
    machine_close(&machine);
    error_as_refusal(arena->error);
    return error_ok(arena->error);
}
