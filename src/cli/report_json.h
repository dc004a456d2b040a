#ifndef CLI_REPORT_JSON_H
#define CLI_REPORT_JSON_H

#include "cli/report.h"

#include <jansson.h>

/* The report's contents, which the caller releases. */
json_t *report_describe(const Report *report, Arena *arena);

#endif
