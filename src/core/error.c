#include "core/error.h"

#include "core/text.h"

#include <stdarg.h>
#include <stdio.h>

bool error_set(Error *error, Status status, const char *format, ...)
{
    if (!error_ok(error))
        return false;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    error->status = status;
    return false;
}

bool error_set_system(Error *error, int code, const char *format, ...)
{
    char text[sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return error_set(error, STATUS_FAILED, "%s: %s", text, strerror(code));
}

void error_prefix(Error *error, const char *text)
{
    if (error_ok(error))
        return;
    Error before = *error;
    error->message[0] = '\0';
    text_append(error->message, sizeof error->message, "%s: %s", text, before.message);
}

void error_blame(Error *error, Cause cause)
{
    if (!error_ok(error))
        error->cause = cause;
}

void error_blame_step(Error *error, const char *step)
{
    if (error_ok(error) || error->cause == CAUSE_STEP)
        return;
    char name[sizeof error->message];
    snprintf(name, sizeof name, "[%s]", step);
    error_prefix(error, name);
    error_blame(error, CAUSE_STEP);
}

bool error_same(const Error *a, const Error *b)
{
    return a->status == b->status && a->cause == b->cause && strcmp(a->message, b->message) == 0;
}

void error_as_refusal(Error *error)
{
    if (error->status == STATUS_FAILED)
        error->status = STATUS_REFUSED;
}
