#include "core/log.h"

#include "core/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <time.h>

PRINTF_LIKE(4, 0)
static void print_line(FILE *stream, const char *prefix, const char *subject, const char *format, va_list arguments)
{
    char line[4096] = "";
    if (subject)
        text_append(line, sizeof line, "%s: ", subject);
    vsnprintf(line + strlen(line), sizeof line - strlen(line), format, arguments);
    text_make_printable(line);
    fprintf(stream, "%s%s\n", prefix, line);
    fflush(stream);
}

void log_result(const Log *log, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (log->speaks && !log->quiet && !log->withholds_results)
        print_line(stdout, "", NULL, format, arguments);
    va_end(arguments);
}

void log_note(const Log *log, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (log->speaks && !log->quiet)
        print_line(stderr, "gpubatch: ", log->subject, format, arguments);
    va_end(arguments);
}

void log_warning(const Log *log, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (log->speaks)
        print_line(stderr, "gpubatch: warning: ", log->subject, format, arguments);
    va_end(arguments);
}

void log_error(const Log *log, const Error *error)
{
    if (!error_ok(error))
        log_note(&(Log){.speaks = log->speaks}, "%s", error->message);
}

double clock_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}
