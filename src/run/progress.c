#include "run/progress.h"

#include "core/text.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { BAR_WIDTH = 20 };
#define REDRAW_SECONDS 0.2
#define LINE_SECONDS 30.0

/* mpirun gives its ranks a pipe and passes on what comes through, so its own standard error is what counts. */
static bool reaches_terminal(void)
{
    struct stat own;
    if (!getenv("OMPI_COMM_WORLD_SIZE") || fstat(STDERR_FILENO, &own) != 0 || !S_ISFIFO(own.st_mode))
        return isatty(STDERR_FILENO);
    Label path = {""}, target = {""};
    text_append(path.text, sizeof path.text, "/proc/%d/fd/2", (int)getppid());
    return readlink(path.text, target.text, sizeof target.text - 1) > 0 &&
           (strncmp(target.text, "/dev/pts/", 9) == 0 || strncmp(target.text, "/dev/tty", 8) == 0);
}

Progress progress_create(const Log *log)
{
    Progress progress = {.speaks = log->speaks && !log->quiet};
    const char *terminal = getenv("TERM"), *interval = getenv("GPUBATCH_PROGRESS_SECONDS");
    progress.on_terminal = progress.speaks && !(terminal && strcmp(terminal, "dumb") == 0) && reaches_terminal();
    progress.interval = progress.on_terminal ? REDRAW_SECONDS : LINE_SECONDS;
    if (interval)
        progress.interval = strtod(interval, NULL);
    progress.next = clock_now() + progress.interval;
    return progress;
}

void progress_begin(Progress *progress)
{
    progress->start = clock_now();
}

void progress_update(Progress *progress, const char *name, const char *doing, Work work, double first, double done)
{
    double now = clock_now(), seconds = now - progress->start;
    if (!progress->speaks || now < progress->next || !(done > first && done < 1))
        return;
    progress->next = now + progress->interval;
    char bar[BAR_WIDTH + 4] = "";
    if (progress->on_terminal) {
        text_append(bar, sizeof bar, "|%*s| ", BAR_WIDTH, "");
        memset(bar + 1, '#', (size_t)ceil(done * BAR_WIDTH));
    }

    long long left = llround(fmin(seconds * (1 - done) / (done - first), 1e9));
    fprintf(stderr, "%s[%.16s] %s %s%d%%, %s, %lld:%02lld:%02lld left%s",
            progress->on_terminal ? "\r" : "gpubatch: ", name, doing, bar, (int)(100 * done),
            text_rate(work.amount * (done - first) / seconds, work.unit).text, left / 3600, left / 60 % 60, left % 60,
            progress->on_terminal ? "\033[K" : "\n");
    progress->drawn = progress->on_terminal;
}

void progress_end(Progress *progress)
{
    if (progress->drawn)
        fputs("\r\033[K", stderr);
    progress->drawn = false;
}
