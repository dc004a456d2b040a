/* From a value as written to its text: quotes, variables and commas. */
#ifndef JOB_VALUE_H
#define JOB_VALUE_H

#include "job/section.h"

enum { MAX_JOB_BYTES = 16 << 20, MAX_EXPANDED_BYTES = 64 << 20 };

/* "NAME=value" strings, then NULL. The first of a name counts. */
typedef const char *const *Variables;

/* Fills in the entry's value and items from `written`, and takes its length from `room`. A failure names its origin. */
bool value_expand(Entry *entry, const char *written, Variables variables, size_t *room, Arena *arena);

/* NULL if it is not set. */
const char *value_of_variable(Variables variables, const char *name);

/* Where the comment starts in one line of a value, or the line's end. */
size_t value_comment_start(const char *line);

#endif
