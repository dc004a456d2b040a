#include "cli/report.h"

#include "cli/report_json.h"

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
    bool precious =
        fd >= 0 && (format_by_content(fd) || (stat(job_path, &job) == 0 && file_same(&job, &pending.before)));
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
    json_t *root = report_describe(report, arena);
    char *text = json_dumps(root, JSON_INDENT(2));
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
            code = fd < 0 ? errno : file_write_at(fd, lines, (int64_t)strlen(lines), 0);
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
