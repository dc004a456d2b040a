#include "cli/report.h"

#include "config.h"

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int report_stream(const char *path)
{
    struct stat named, stream;
    if (strcmp(path, "-") == 0)
        return STDOUT_FILENO;
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        if (stat(path, &named) == 0 && fstat(fd, &stream) == 0 && file_same(&named, &stream))
            return fd;
    return -1;
}

bool report_is_streamed(const char *path)
{
    struct stat named;
    return report_stream(path) >= 0 || (stat(path, &named) == 0 && (S_ISFIFO(named.st_mode) || S_ISCHR(named.st_mode)));
}

static bool check_place(const char *path, const char *job_path, const Plan *plan, Arena *arena)
{
    if (report_is_streamed(path))
        return report_stream(path) >= 0 || access(path, W_OK) == 0 ||
               error_set_system(arena->error, errno, "cannot write %s", path);
    PendingFile pending;
    if (!pending_check(&pending, path, arena))
        return false;
    struct stat job;
    int fd = pending.replaces ? open(pending.target, O_RDONLY | O_CLOEXEC) : -1;
    bool precious = fd >= 0 && (format_by_content(fd) != FORMAT_UNKNOWN ||
                                (stat(job_path, &job) == 0 && file_same(&job, &pending.before)));
    if (fd >= 0)
        close(fd);
    for (int i = 0; i < plan->source_count && pending.replaces; i++)
        precious |= source_files_find(&plan->sources[i]->files, &pending.before) != NULL;
    for (const OutputFile *file = plan->outputs.files; file; file = file->next)
        precious |= strcmp(file->pending.target, pending.target) == 0;
    return !precious ||
           error_set(arena->error, STATUS_REFUSED, "the report would replace %s, which is the job or holds data", path);
}

const char *report_check(const char *path, const char *job_path, const Plan *plan, Error *error)
{
    Error own = {0};
    Arena arena = {.error = &own};
    bool good = check_place(path, job_path, plan, &arena);
    arena_release(&arena);
    if (!good)
        error_set(error, STATUS_REFUSED, "%s", own.message);
    return good ? path : NULL;
}

static json_t *printable(const char *text, Arena *arena)
{
    char *copy = arena_format(arena, "%s", text);
    text_make_printable(copy);
    return json_string(copy);
}

static json_t *describe_step(const PlannedStep *step, Arena *arena)
{
    const Outcome *outcome = &step->outcome;
    int64_t lengths[MAX_DIMENSIONS];
    json_t *shape = json_array(), *outputs = json_array();
    for (int i = 0; i < array_dimensions(&step->info, lengths); i++)
        json_array_append_new(shape, json_integer(lengths[i]));
    const Entry *entry = section_entry(step->section, "output");
    for (int i = 0; entry && i < entry->item_count; i++)
        json_array_append_new(outputs, printable(entry->items[i], arena));
    const double *seconds = outcome->seconds;
    json_t *object = json_pack(
        "{ss ss ss ss* so ss ss so sI s{sf sf sf sf sf}}", "name", step->section->name, "op", step->op->syntax.name,
        "method", outcome->method ? outcome->method : "auto", "reason", outcome->reason, "shape", shape, "dtype",
        type_name(step->info.type), "layout", layout_name(step->info.layout), "outputs", outputs, "clipped",
        (json_int_t)outcome->clipped, "seconds", "read", seconds[PHASE_READ], "exchange", seconds[PHASE_EXCHANGE],
        "compute", seconds[PHASE_COMPUTE], "write", seconds[PHASE_WRITE], "total", seconds[PHASE_TOTAL]);
    if (outcome->kernel)
        json_object_set_new(object, "kernel", json_string(outcome->kernel));
    if (outcome->verified)
        json_object_set_new(object, "verified", json_true());
    if (outcome->resumed)
        json_object_set_new(object, "resumed", json_true());
    if (outcome->iterations > 0)
        json_object_set_new(object, "iterations", json_integer(outcome->iterations));
    if (outcome->has_change) {
        json_object_set_new(object, "converged", json_boolean(!outcome->unconverged));
        json_object_set_new(object, "last_change",
                            isfinite(outcome->last_change) ? json_real(outcome->last_change) : json_null());
    }
    return object;
}

static const char *status_word(Status status)
{
    switch (status) {
    case STATUS_OK:
        return "ok";
    case STATUS_REFUSED:
        return "refused";
    case STATUS_DIFFERENT:
        return "different";
    case STATUS_UNCONVERGED:
        return "unconverged";
    case STATUS_STOPPED:
        return "stopped";
    case STATUS_FAILED:
        break;
    }
    return "failed";
}

static const char *item_word(const ItemRecord *record)
{
    if (record->state == ITEM_SKIPPED)
        return "skipped";
    if (record->state == ITEM_LEFT)
        return "stopped";
    return status_word(record->status == STATUS_REFUSED ? STATUS_FAILED : record->status);
}

static json_t *describe_items(const ItemTable *table, Arena *arena)
{
    json_t *items = json_array();
    for (int64_t i = 0; i < table->count; i++) {
        const ItemRecord *record = &table->entries[i];
        json_array_append_new(items, json_pack("{so ss sf so*}", "file", printable(table->files[i], arena), "status",
                                               item_word(record), "seconds", record->seconds, "error",
                                               record->message ? printable(record->message, arena) : NULL));
    }
    return items;
}

static json_t *describe(const Report *report, Arena *arena)
{
    const Machine *machine = report->machine;
    json_t *root =
        json_pack("{ss ss si si ss? sf}", "version", PACKAGE_VERSION, "status", status_word(report->error->status),
                  "exit_status", (int)report->error->status, "ranks", report->ranks, "backend",
                  machine ? machine->device.backend->name : NULL, "seconds", report->seconds);
    if (!error_ok(report->error))
        json_object_set_new(root, "error", printable(report->error->message, arena));
    if (machine) {
        json_object_set_new(root, "device", printable(machine->device.info.name, arena));
        json_object_set_new(root, "threads", json_integer(machine->device.threads));
    }
    json_t *steps = json_array();
    for (int i = 0; i < report->steps_done; i++)
        json_array_append_new(steps, describe_step(&report->plan->steps[i], arena));
    json_object_set_new(root, "steps", steps);
    if (report->items)
        json_object_set_new(root, "items", describe_items(report->items, arena));
    return root;
}

static bool write_streamed(const char *text, const char *path, Error *error)
{
    int stream = report_stream(path);
    int fd = stream >= 0 ? dup(stream) : open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    bool good = fd >= 0 && dprintf(fd, "%s", text) >= 0;
    if (!good)
        error_set_system(error, errno, "cannot write %s", path);
    if (fd >= 0)
        close(fd);
    return good;
}

static bool write_json(const Report *report, const char *path, Arena *arena)
{
    json_t *root = describe(report, arena);
    char *text = json_dumps(root, JSON_INDENT(2) | JSON_REAL_PRECISION(9));
    json_decref(root);
    if (!text)
        return error_set(arena->error, STATUS_FAILED, "out of host memory");
    const char *lines = arena_format(arena, "%s\n", text);
    free(text);
    if (report_is_streamed(path))
        return error_ok(arena->error) && write_streamed(lines, path, arena->error);
    PendingFile pending;
    if (pending_check(&pending, path, arena) && pending_begin(&pending)) {
        int fd = open(pending.path, O_WRONLY | O_CLOEXEC),
            code = fd < 0 ? errno : file_write(fd, lines, (int64_t)strlen(lines), 0);
        int closing = fd < 0 ? 0 : file_close_durably(fd);
        if (code != 0 || closing != 0)
            error_set_system(arena->error, code ? code : closing, "cannot write %s", path);
        else
            pending_publish(&pending);
    }
    pending_end(&pending);
    return error_ok(arena->error);
}

/* A job that is refused may not have found all of its inputs, and a raw file can hold anything. */
static bool spares_unknown_inputs(const Report *report, const char *path, Error *error)
{
    struct stat file;
    if (report->error->status != STATUS_REFUSED || report_is_streamed(path) || stat(path, &file) != 0 ||
        file.st_size == 0)
        return true;
    json_t *earlier = json_load_file(path, 0, NULL);
    bool is_json = earlier != NULL;
    json_decref(earlier);
    return is_json ||
           error_set(error, STATUS_FAILED, "no report is written, since %s is not one and may be an input", path);
}

void report_write(const Report *report, const char *path, const Log *log, Error *job_error)
{
    Error error = {0};
    Arena arena = {.error = &error};
    if (!spares_unknown_inputs(report, path, &error) || !write_json(report, path, &arena)) {
        if (error_ok(job_error))
            error_set(job_error, STATUS_FAILED, "%s", error.message);
        else
            log_warning(log, "%s", error.message);
    }
    arena_release(&arena);
}

static void print_items(const ItemTable *table, const Log *log)
{
    const int64_t *counts = table->counts;
    log_result(log, "%lld item%s: %lld done, %lld skipped, %lld failed, %lld left", (long long)table->count,
               table->count == 1 ? "" : "s", (long long)counts[ITEM_DONE] + counts[ITEM_UNCONVERGED],
               (long long)counts[ITEM_SKIPPED], (long long)counts[ITEM_FAILED], (long long)counts[ITEM_LEFT]);
}

static void print_steps(const Report *report, const Log *log)
{
    const Plan *plan = report->plan;
    int width = (int)strlen("step");
    for (int i = 0; i < report->steps_done; i++)
        width = (int)greatest(width, (int64_t)strlen(plan->steps[i].section->name));
    log_result(log, "%-*s  %-9s %-6s %-20s %-7s %8s %8s %8s %8s %8s  %s", width, "step", "op", "method", "shape",
               "dtype", "read", "exchange", "compute", "write", "total", "rate");
    for (int i = 0; i < report->steps_done; i++) {
        const PlannedStep *step = &plan->steps[i];
        const double *seconds = step->outcome.seconds;
        const Task *task = plan->tasks[step->own_task];
        Work work = task_work(task);
        work.amount *= step->outcome.iterations > 0 ? task_share_done(task) : 1;
        log_result(log, "%-*s  %-9s %-6s %-20s %-7s %8.4f %8.4f %8.4f %8.4f %8.4f  %s", width, step->section->name,
                   step->op->syntax.name, step->outcome.method ? step->outcome.method : "-",
                   array_shape_label(&step->info).text, type_name(step->info.type), seconds[PHASE_READ],
                   seconds[PHASE_EXCHANGE], seconds[PHASE_COMPUTE], seconds[PHASE_WRITE], seconds[PHASE_TOTAL],
                   step->outcome.resumed ? "resumed" : text_rate(work.amount / seconds[PHASE_TOTAL], work.unit).text);
    }
    for (const PlannedStep *step = plan->steps; step < plan->steps + report->steps_done; step++)
        if (step->outcome.has_change && !step->outcome.unconverged)
            log_result(log, "[%s] converged after %lld iterations, with a last change of %g", step->section->name,
                       (long long)step->outcome.iterations, step->outcome.last_change);
    for (const OutputFile *file = plan->outputs.files; file; file = file->next)
        for (const Output *output = file->outputs; output; output = output->next)
            log_result(log, "wrote %s", output->label);
}

void report_print(const Report *report, const Log *log)
{
    if (report->items)
        print_items(report->items, log);
    else
        print_steps(report, log);
    const Device *device = &report->machine->device;
    log_result(log, "done in %.2f s: %d rank%s, %d thread%s each, %s", report->seconds, report->ranks,
               report->ranks == 1 ? "" : "s", device->threads, device->threads == 1 ? "" : "s", device->info.name);
}
