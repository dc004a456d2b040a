/* Shell patterns in a job's values. */
#ifndef RUN_BATCH_PATTERN_H
#define RUN_BATCH_PATTERN_H

#include "job/section.h"

/*
 * An item of the entry, for glob and fnmatch. A variable may hold a pattern, but where variables spell out a folder or
 * file that exists, its name means only itself. With `resolved`, the result is absolute and starts free of links.
 */
const char *pattern_of_item(const Entry *entry, int item, bool resolved, Arena *arena);

#endif
