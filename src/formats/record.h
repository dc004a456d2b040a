/* What an output or a checkpoint records of how it was made. */
#ifndef FORMATS_RECORD_H
#define FORMATS_RECORD_H

#include "core/arena.h"
#include "core/text.h"

enum { CHECKPOINT_FORMAT_VERSION = 1 };

#define PNG_STAMP_KEYWORD "gpubatch stamp"

typedef struct Record {
    const char *job;
    const char *stamp; /* of the job and its inputs, in a batch's outputs; otherwise NULL */
    const char *state; /* makes the file a checkpoint, which keeps nothing of the one before; otherwise NULL */
} Record;

/* The stamp of a dataset, or of a PNG if `dataset` is NULL. Empty if there is none, or the file is not whole. */
Label record_read_stamp(const char *path, const char *dataset);
/* Puts another of the same length in its place. */
bool record_change_stamp(const char *path, const char *dataset, const char *stamp);
/* A checkpoint's state, in the arena. Refuses any other file, and a format that is too new. */
char *record_read_state(const char *path, Arena *arena);

#endif
