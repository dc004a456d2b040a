/*
 * A file that keeps other jobs, on any host, from one output. The kernel's locks on it end with the process, but on
 * some file systems they hold only within a host. So its holder also signs it and touches it every second, and a job
 * that finds it unlocked takes it over only from a holder that is known to be dead, or has fallen silent.
 */
#ifndef FORMATS_LOCK_H
#define FORMATS_LOCK_H

#include "core/text.h"

#include <sys/queue.h>

typedef enum LockResult {
    LOCK_TAKEN,
    LOCK_UNSUPPORTED, /* the file system has no locks; the file is ours to remove all the same */
    LOCK_BUSY,
    LOCK_VANISHED, /* the file or its folder was removed meanwhile */
    LOCK_FAILED,   /* errno says why */
} LockResult;

/* Start from zero. It must not move while it is held. */
typedef struct Lock {
    const char *_Atomic path; /* while it is ours */
    int fd;
    bool inherited; /* another job made the file */
    LIST_ENTRY(Lock) held;
} Lock;

/* One attempt, which may watch the holder for some seconds. */
LockResult lock_try(Lock *lock, const char *path);
/* Removes the file. Safe in any state. */
void lock_release(Lock *lock);

/* "host-process-", which tells this process from all others that run now. */
Label lock_signature(void);
/* Whether the text starts with the signature of a process of this host that has ended. */
bool lock_signer_is_dead(const char *signature);

#endif
