/*
 * A file that appears whole or not at all. It is written under a hidden name beside its target and renamed at
 * the end. Meanwhile a lock keeps other jobs from the same target.
 */
#ifndef FORMATS_PENDING_FILE_H
#define FORMATS_PENDING_FILE_H

#include "formats/file.h"
#include "formats/lock.h"

typedef struct PendingFile {
    const char *label;  /* as the user named it */
    const char *target; /* with links resolved */
    bool replaces;      /* the target exists, as `before` */
    struct stat before;
    Arena *arena;

    /* A file that has begun, and stays so for as long. Its lock serves for this one too, if they share a folder. */
    const struct PendingFile *leader;

    const char *prefix;       /* of the hidden file's name */
    const char *_Atomic path; /* of the hidden file, while there is one */
    Lock lock;
    const char *turn_path; /* stands in for the lock, around the rename, where that cannot be trusted */
    int made_folders;
    bool has_begun; /* it must not move meanwhile */
    LIST_ENTRY(PendingFile) among_begun;
} PendingFile;

/* Finds the target and checks that it can be written. Changes nothing on disk. */
bool pending_check(PendingFile *pending, const char *name, Arena *arena);
/* Makes missing folders, takes the lock and creates the hidden file, empty. */
bool pending_begin(PendingFile *pending);
/* Fails if another program has the target open for writing. With `copy`, the hidden file gets the target's contents. */
bool pending_take_over(const PendingFile *pending, bool copy);
/* Whether the target is still as pending_begin found it. Only a program that ignores the lock can change it. */
bool pending_is_current(const PendingFile *pending);
/* The contents must be on disk already. */
bool pending_publish(PendingFile *pending);
/* Removes whatever has not been published, and lets go of the lock. Safe in any state. */
void pending_end(PendingFile *pending);
/* After that, removes the folders that were made for a file that was never published, if they are empty. */
void pending_remove_folders(PendingFile *pending);
/* Removes every pending file of the process, which must exit next. Any thread may call it. */
void pending_abandon_all(void);

#endif
