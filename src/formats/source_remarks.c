/* The notes and warnings that readers add to a source. */
#include "formats/source.h"

#include <stdarg.h>
#include <stdio.h>

PRINTF_LIKE(3, 0)
static void add_remark(char *remarks, size_t capacity, const char *format, va_list arguments)
{
    char text[512];
    vsnprintf(text, sizeof text, format, arguments);
    if (!strstr(remarks, text))
        text_append(remarks, capacity, "%s%s", *remarks ? "; " : "", text);
}

void source_note(Source *source, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_remark(source->note, sizeof source->note, format, arguments);
    va_end(arguments);
}

void source_warn(Source *source, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_remark(source->warning, sizeof source->warning, format, arguments);
    va_end(arguments);
}
