/*
 * A file that appears whole or not at all. It is written under a hidden name beside its target and renamed at
 * the end. Meanwhile a lock keeps other jobs from the same target.
 */
#ifndef FORMATS_DRAFT_H
#define FORMATS_DRAFT_H

#include "formats/file.h"
#include "formats/lock.h"

typedef struct Draft {
    const char *label;  /* as the user named it */
    const char *target; /* with links resolved */
    bool replaces;      /* the target exists, as `before` */
    struct stat before;
    Arena *arena;

    const char *_Atomic path; /* of the hidden file, while there is one */
    Lock lock;
    const char *turn_path; /* stands in for the lock, around the rename, where that cannot be trusted */
    int made_folders;
    bool has_begun; /* it must not move meanwhile */
    LIST_ENTRY(Draft) among_begun;
} Draft;

/* Finds the target and checks that it can be written. Changes nothing on disk. */
bool draft_check(Draft *draft, const char *name, Arena *arena);
/* Makes missing folders, takes the lock and creates the hidden file, empty. */
bool draft_begin(Draft *draft);
/* Fails if another program has the target open for writing. With `copy`, the hidden file gets the target's contents. */
bool draft_take_over(const Draft *draft, bool copy);
/* Whether the target is still as draft_begin found it. Only a program that ignores the lock can change it. */
bool draft_is_current(const Draft *draft);
/* The contents must be on disk already. */
bool draft_publish(Draft *draft);
/* Removes whatever has not been published, and lets go of the lock. Safe in any state. */
void draft_end(Draft *draft);
/* After that, removes the folders that were made for a file that was never published, if they are empty. */
void draft_remove_folders(Draft *draft);
/* Removes every draft of the process, which must exit next. Any thread may call it. */
void draft_abandon_all(void);

#endif
