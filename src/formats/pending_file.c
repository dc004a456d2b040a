#include "formats/pending_file.h"

#include "core/log.h"
#include "formats/coherence.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/xattr.h>
#include <unistd.h>
#include <zlib.h>

enum { FOLDER_ATTEMPTS = 64, PAUSE_MICROSECONDS = 10000, LOCK_PATIENCE_SECONDS = 2, TURN_PATIENCE = 500 };

static pthread_mutex_t begun_mutex = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, PendingFile) begun;

static void enlist(PendingFile *pending)
{
    pthread_mutex_lock(&begun_mutex);
    LIST_INSERT_HEAD(&begun, pending, among_begun);
    pending->has_begun = true;
    pthread_mutex_unlock(&begun_mutex);
}

static void delist(PendingFile *pending)
{
    pthread_mutex_lock(&begun_mutex);
    if (pending->has_begun)
        LIST_REMOVE(pending, among_begun);
    pending->has_begun = false;
    pthread_mutex_unlock(&begun_mutex);
}

/* The nearest folder above `path` that exists; `missing` counts those between. */
static const char *existing_folder(const char *path, int *missing, Arena *arena)
{
    const char *folder = path_folder(path, arena);
    for (*missing = 0; access(folder, F_OK) != 0 && errno == ENOENT && error_ok(arena->error); ++*missing)
        folder = path_folder(folder, arena);
    return folder;
}

bool pending_check(PendingFile *pending, const char *name, Arena *arena)
{
    coherence_refresh(name);
    *pending = (PendingFile){.label = name, .target = path_resolve(name, arena), .arena = arena};
    if (!pending->target) {
        error_prefix(arena->error, "cannot write there");
        return false;
    }
    pending->replaces = stat(pending->target, &pending->before) == 0;
    if (pending->replaces && !S_ISREG(pending->before.st_mode))
        return error_set(arena->error, STATUS_REFUSED, "cannot write %s: it is %s", name,
                         S_ISDIR(pending->before.st_mode) ? "a folder" : "not a regular file");
    if (pending->replaces && access(pending->target, W_OK) != 0)
        return error_set_system(arena->error, errno, "cannot write %s", name);
    int missing = 0;
    const char *folder = existing_folder(pending->target, &missing, arena);
    return access(folder, W_OK | X_OK) == 0 || errno == ENOENT /* another job has just removed it */ ||
           error_set_system(arena->error, errno, "cannot write %s in the folder %s", name, folder);
}

static bool make_folders(PendingFile *pending)
{
    int missing = 0;
    const char *known = existing_folder(pending->target, &missing, pending->arena);
    const char *slash = pending->target + strlen(known);
    pending->made_folders = (int)greatest(pending->made_folders, missing);
    for (; missing > 0 && (slash = strchr(slash + 1, '/')); missing--) {
        const char *folder = arena_text(pending->arena, pending->target, (size_t)(slash - pending->target));
        if (mkdir(folder, 0777) != 0 && errno != EEXIST && errno != ENOENT)
            return error_set_system(pending->arena->error, errno, "cannot make the folder %s", folder);
    }
    return true;
}

/* Returns whether the lock is held. It is not, without an error, where the file system has no locks. */
static bool take_lock(PendingFile *pending, const char *path)
{
    Error *error = pending->arena->error;
    /* A job that was killed keeps its locks until the driver has freed its GPU. */
    double patience = clock_now() + LOCK_PATIENCE_SECONDS;
    for (int vanished = 0; make_folders(pending);) {
        LockResult result = lock_try(&pending->lock, path);
        if (result == LOCK_TAKEN || result == LOCK_UNSUPPORTED)
            return result == LOCK_TAKEN;
        /* Another job that ends removes its lock, and the empty folders that it made. */
        if (result == LOCK_FAILED || (result == LOCK_VANISHED && ++vanished == FOLDER_ATTEMPTS))
            return error_set_system(error, result == LOCK_FAILED ? errno : ENOENT, "cannot write %s", pending->label);
        if (result == LOCK_BUSY && clock_now() > patience)
            return error_set(error, STATUS_REFUSED, "another job is writing %s; run this one when it has ended",
                             pending->label);
        if (result == LOCK_BUSY)
            usleep(PAUSE_MICROSECONDS);
        coherence_refresh(path);
    }
    return false;
}

/* With the lock held, any other pending file of this target is a dead job's. Without, only this host's can be told. */
static void remove_leftovers(const char *folder, const char *prefix, bool locked)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    for (const struct dirent *entry = readdir(listing); entry; entry = readdir(listing))
        if (strncmp(entry->d_name, prefix, strlen(prefix)) == 0 &&
            (locked || lock_signer_is_dead(entry->d_name + strlen(prefix))))
            unlinkat(dirfd(listing), entry->d_name, 0);
    closedir(listing);
}

/* As far as this user may: owner, group, mode, and extended attributes, access lists among them. */
static void copy_permissions(const PendingFile *pending, int fd)
{
    if (fchown(fd, pending->before.st_uid, pending->before.st_gid) != 0 &&
        fchown(fd, (uid_t)-1, pending->before.st_gid) != 0)
        errno = 0;
    fchmod(fd, pending->before.st_mode & 07777);
    enum { CAPACITY = 65536 };
    char *names = malloc(2 * (size_t)CAPACITY), *value = names ? names + CAPACITY : NULL;
    ssize_t length = names ? listxattr(pending->target, names, CAPACITY) : 0;
    for (ssize_t at = 0; at < length; at += (ssize_t)strlen(names + at) + 1) {
        ssize_t bytes = getxattr(pending->target, names + at, value, CAPACITY);
        if (bytes >= 0)
            fsetxattr(fd, names + at, value, bytes, 0);
    }
    free(names);
}

bool pending_take_over(const PendingFile *pending, bool copy)
{
    Error *error = pending->arena->error;
    int old = open(pending->target, O_RDONLY | O_CLOEXEC);
    if (old < 0)
        return error_set_system(error, errno, "cannot read %s to keep what it holds", pending->label);
    if (flock(old, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        error_set(error, STATUS_REFUSED, "%s is open for writing in another program; close it there first",
                  pending->label);
    int fd = open(pending->path, O_WRONLY | O_CLOEXEC);
    int code = copy && fd >= 0 && error_ok(error) ? file_copy(fd, old, pending->before.st_size) : 0;
    if (code != 0)
        error_set_system(error, code, "cannot copy %s to keep what it holds", pending->label);
    close(old);
    if (fd < 0 || close(fd) != 0)
        error_set_system(error, errno, "cannot write %s", pending->label);
    return error_ok(error);
}

static unsigned long checksum_of(const char *text)
{
    return crc32_z(0, (const Bytef *)text, strlen(text));
}

static bool claim_target(PendingFile *pending, const char *folder)
{
    Arena *arena = pending->arena;
    const char *leaf = path_leaf(pending->target);
    /* A long name is cut to leave room for the rest; the checksum keeps such names apart. */
    const char *stem = arena_format(arena, ".%.100s.gpubatch-%08lx", leaf, checksum_of(leaf));
    const char *lock_path = arena_format(arena, "%s/%s.lock", folder, stem);
    pending->prefix = arena_format(arena, "%s.tmp", stem);
    bool locked = error_ok(arena->error) && take_lock(pending, lock_path);
    /* Where locks do not reach other hosts, two jobs may have taken over the same one. */
    pending->turn_path = locked && !pending->lock.inherited ? NULL : arena_format(arena, "%s/%s.turn", folder, stem);
    /* A dead job leaves its lock behind too. Listing the folder for each of its many files would be slow. */
    if (pending->lock.inherited && error_ok(arena->error))
        remove_leftovers(folder, pending->prefix, locked);
    return error_ok(arena->error);
}

bool pending_begin(PendingFile *pending)
{
    Arena *arena = pending->arena;
    enlist(pending);
    const char *folder = path_folder(pending->target, arena);
    bool follows = pending->leader && strcmp(path_folder(pending->leader->target, arena), folder) == 0;
    if (follows)
        pending->prefix = pending->leader->prefix;
    else if (!claim_target(pending, folder))
        return false;

    pending->replaces = coherence_stat(pending->target, &pending->before);
    uint32_t unique = (uint32_t)getpid();
    if (getrandom(&unique, sizeof unique, GRND_NONBLOCK) < 0)
        errno = 0;
    const char *path = arena_format(arena, "%s/%s%s%08" PRIx32 "%08lx", folder, pending->prefix, lock_signature().text,
                                    unique, checksum_of(pending->target));
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, pending->replaces ? 0600 : 0666);
    if (fd < 0)
        return error_set_system(arena->error, errno, "cannot write %s", pending->label);
    pending->path = path;
    if (pending->replaces)
        copy_permissions(pending, fd);

    if (close(fd) != 0)
        error_set_system(arena->error, errno, "cannot write %s", pending->label);
    return error_ok(arena->error);
}

bool pending_is_current(const PendingFile *pending)
{
    struct stat now;
    if (!coherence_stat(pending->target, &now) || (pending->replaces && file_unchanged(&now, &pending->before)))
        return true;
    return error_set(pending->arena->error, STATUS_FAILED,
                     "%s was changed by another program while the job ran, so it is left alone", pending->label);
}

/* Level 0 is the target's own. It takes no memory, since a job must not fail for that once files are in place. */
static const char *folder_above(const PendingFile *pending, int level, char folder[PATH_MAX])
{
    snprintf(folder, PATH_MAX, "%s", pending->target);
    for (char *slash; level >= 0 && (slash = strrchr(folder, '/')); level--)
        slash[slash == folder] = '\0';
    return folder;
}

/* Making a folder is atomic on every file system. A turn takes two calls, so one that lasts is a dead job's. */
static void take_turn(const char *path)
{
    for (int i = 0; i < TURN_PATIENCE && mkdir(path, 0777) != 0 && errno == EEXIST; i++)
        usleep(PAUSE_MICROSECONDS);
}

bool pending_publish(PendingFile *pending)
{
    if (pending->turn_path)
        take_turn(pending->turn_path);
    bool renamed = pending_is_current(pending) &&
                   (rename(pending->path, pending->target) == 0 ||
                    error_set_system(pending->arena->error, errno, "cannot put %s in place", pending->label));
    if (pending->turn_path)
        rmdir(pending->turn_path);
    if (!renamed)
        return false;
    pending->path = NULL;
    char folder[PATH_MAX];
    for (int level = 0; level <= pending->made_folders; level++) {
        int fd = open(folder_above(pending, level, folder), O_RDONLY | O_DIRECTORY | O_CLOEXEC),
            code = fd < 0 ? 0 : file_close_durably(fd);
        if (code != 0)
            return error_set_system(pending->arena->error, code, "cannot flush the folder of %s", pending->label);
    }
    pending->made_folders = 0;
    return true;
}

void pending_end(PendingFile *pending)
{
    if (pending->path)
        unlink(pending->path);
    pending->path = NULL;
    lock_release(&pending->lock);
    delist(pending);
}

void pending_remove_folders(PendingFile *pending)
{
    char folder[PATH_MAX];
    for (int level = 0; level < pending->made_folders; level++)
        rmdir(folder_above(pending, level, folder));
    pending->made_folders = 0;
}

void pending_abandon_all(void)
{
    pthread_mutex_lock(&begun_mutex); /* for good, so that no pending file begins or is freed */
    for (PendingFile *pending = LIST_FIRST(&begun); pending; pending = LIST_NEXT(pending, among_begun)) {
        const char *path = pending->path, *lock_path = pending->lock.path;
        if (path)
            unlink(path);
        if (lock_path)
            unlink(lock_path);
    }
    for (PendingFile *pending = LIST_FIRST(&begun); pending; pending = LIST_NEXT(pending, among_begun))
        pending_remove_folders(pending);
}
