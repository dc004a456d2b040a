/* Shell patterns in a job's values. */
#ifndef PLAN_PATTERN_H
#define PLAN_PATTERN_H

#include "job/section.h"

#include <glob.h>

/*
 * An item of the entry, for glob and fnmatch. A variable may hold a pattern, but where variables spell out a folder or
 * file that exists, its name means only itself. With `resolved`, the result is absolute and starts free of links.
 */
const char *pattern_of_item(const Entry *entry, int item, bool resolved, Arena *arena);
/* Adds the paths that match, in no order. `found` starts from zero. `shown` is the pattern for messages. */
bool pattern_match(const char *pattern, const char *shown, glob_t *found, Error *error);
/*
 * The arrays that some items name or match, as in "f?.h5:/data", each with its closing zero. Those of a pattern are
 * in natural order, with f2 before f10. NULL on failure.
 */
char *pattern_list_arrays(const Entry *entry, int first_item, int end_item, size_t *length, Arena *arena);

#endif
