#ifndef JOB_ENCODING_H
#define JOB_ENCODING_H

#include "core/arena.h"

/* A text file's bytes as UTF-8 with plain newlines and no byte order mark. NULL if it is not text. */
char *encoding_decode(const char *name, const char *bytes, size_t length, Arena *arena);

#endif
