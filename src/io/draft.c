#include "io/draft.h"

#include "core/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/xattr.h>
#include <unistd.h>
#include <zlib.h>

enum { FOLDER_ATTEMPTS = 16, PAUSE_MICROSECONDS = 10000, LOCK_PATIENCE = 200, TURN_PATIENCE = 500 };

static pthread_mutex_t begun_mutex = PTHREAD_MUTEX_INITIALIZER;
static Draft *begun;

static void enlist(Draft *draft)
{
    pthread_mutex_lock(&begun_mutex);
    draft->next = begun;
    draft->link = &begun;
    if (begun)
        begun->link = &draft->next;
    begun = draft;
    pthread_mutex_unlock(&begun_mutex);
}

static void delist(Draft *draft)
{
    pthread_mutex_lock(&begun_mutex);
    if (draft->link) {
        *draft->link = draft->next;
        if (draft->next)
            draft->next->link = draft->link;
    }
    draft->link = NULL;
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

bool draft_check(Draft *draft, const char *name, Arena *arena)
{
    *draft = (Draft){.label = name, .target = path_resolve(name, arena), .arena = arena};
    if (!draft->target) {
        error_prefix(arena->error, "cannot write there");
        return false;
    }
    draft->replaces = stat(draft->target, &draft->before) == 0;
    if (draft->replaces && !S_ISREG(draft->before.st_mode))
        return error_set(arena->error, STATUS_REFUSED, "cannot write %s: it is %s", name,
                         S_ISDIR(draft->before.st_mode) ? "a folder" : "not a regular file");
    if (draft->replaces && access(draft->target, W_OK) != 0)
        return error_set_system(arena->error, errno, "cannot write %s", name);
    int missing = 0;
    const char *folder = existing_folder(draft->target, &missing, arena);
    return access(folder, W_OK | X_OK) == 0 || errno == ENOENT /* another job has just removed it */ ||
           error_set_system(arena->error, errno, "cannot write %s in the folder %s", name, folder);
}

static bool make_folders(Draft *draft)
{
    int missing = 0;
    const char *known = existing_folder(draft->target, &missing, draft->arena);
    const char *slash = draft->target + strlen(known);
    draft->made_folders = (int)greatest(draft->made_folders, missing);
    for (; missing > 0 && (slash = strchr(slash + 1, '/')); missing--) {
        const char *folder = arena_text(draft->arena, draft->target, (size_t)(slash - draft->target));
        if (mkdir(folder, 0777) != 0 && errno != EEXIST && errno != ENOENT)
            return error_set_system(draft->arena->error, errno, "cannot make the folder %s", folder);
    }
    return true;
}

/* Another job that ends may remove the file, or the empty folders that it made, at any moment. */
static int open_lock(Draft *draft, const char *path, bool *existed)
{
    for (int attempt = 0; attempt < FOLDER_ATTEMPTS && make_folders(draft); attempt++) {
        int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (fd < 0 && errno == EEXIST) {
            *existed = true;
            fd = open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
            if (fd < 0 && errno == EACCES) /* another user's */
                fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
        }
        if (fd >= 0 || errno != ENOENT)
            return fd;
    }
    return -1;
}

/* Returns whether the lock is held. It is not, without an error, where the file system has no locks. */
static bool take_lock(Draft *draft, const char *path, bool *existed)
{
    Error *error = draft->arena->error;
    for (int pauses = 0;;) {
        int fd = open_lock(draft, path, existed);
        if (fd < 0)
            return error_set_system(error, errno, "cannot write %s", draft->label);
        bool held = flock(fd, LOCK_EX | LOCK_NB) == 0;
        if (!held && errno == EWOULDBLOCK) {
            close(fd);
            /* A job that was killed keeps its locks until the driver has freed its GPU. */
            if (pauses++ < LOCK_PATIENCE) {
                usleep(PAUSE_MICROSECONDS);
                continue;
            }
            return error_set(error, STATUS_REFUSED, "another job is writing %s; run this one when it has ended",
                             draft->label);
        }
        /* The job before may have removed the file between our open and our lock. */
        struct stat ours, named;
        if (!held || (fstat(fd, &ours) == 0 && stat(path, &named) == 0 && file_same(&ours, &named))) {
            draft->lock_fd = fd;
            draft->lock_path = path;
            return held;
        }
        close(fd);
    }
}

/* "host-process-": the start of a draft's own part of its name. */
static Label maker_label(void)
{
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    Label label = {""};
    text_append(label.text, sizeof label.text, "%08lx-%ld-", crc32_z(0, (const Bytef *)host, strlen(host)),
                (long)getpid());
    return label;
}

static bool maker_is_dead(const char *maker)
{
    enum { HOST_LENGTH = 9 };
    long process = strncmp(maker, maker_label().text, HOST_LENGTH) == 0 ? strtol(maker + HOST_LENGTH, NULL, 10) : 0;
    return process > 0 && kill((pid_t)process, 0) != 0 && errno == ESRCH;
}

/* With the lock held, any other draft of this target is a dead job's. Without, only this host's can be told. */
static void remove_leftovers(const char *folder, const char *prefix, bool locked)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    for (const struct dirent *entry = readdir(listing); entry; entry = readdir(listing))
        if (strncmp(entry->d_name, prefix, strlen(prefix)) == 0 &&
            (locked || maker_is_dead(entry->d_name + strlen(prefix))))
            unlinkat(dirfd(listing), entry->d_name, 0);
    closedir(listing);
}

/* As far as this user may: owner, group, mode, and extended attributes, access lists among them. */
static void copy_permissions(const Draft *draft, int fd)
{
    if (fchown(fd, draft->before.st_uid, draft->before.st_gid) != 0 && fchown(fd, (uid_t)-1, draft->before.st_gid) != 0)
        errno = 0;
    fchmod(fd, draft->before.st_mode & 07777);
    enum { CAPACITY = 65536 };
    char *names = malloc(2 * (size_t)CAPACITY), *value = names ? names + CAPACITY : NULL;
    ssize_t length = names ? listxattr(draft->target, names, CAPACITY) : 0;
    for (ssize_t at = 0; at < length; at += (ssize_t)strlen(names + at) + 1) {
        ssize_t bytes = getxattr(draft->target, names + at, value, CAPACITY);
        if (bytes >= 0)
            fsetxattr(fd, names + at, value, bytes, 0);
    }
    free(names);
}

bool draft_take_over(const Draft *draft, bool copy)
{
    Error *error = draft->arena->error;
    int old = open(draft->target, O_RDONLY | O_CLOEXEC);
    if (old < 0)
        return error_set_system(error, errno, "cannot read %s to keep what it holds", draft->label);
    if (flock(old, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        error_set(error, STATUS_REFUSED, "%s is open for writing in another program; close it there first",
                  draft->label);
    int fd = open(draft->path, O_WRONLY | O_CLOEXEC);
    for (int64_t left = copy ? draft->before.st_size : 0; left > 0 && error_ok(error);) {
        /* The first shares blocks where the file system can; the second works everywhere. */
        ssize_t moved = copy_file_range(old, NULL, fd, NULL, left, 0);
        if (moved <= 0)
            moved = sendfile(fd, old, NULL, left);
        if (moved <= 0)
            error_set_system(error, moved ? errno : ENODATA, "cannot copy %s to keep what it holds", draft->label);
        left -= moved;
    }
    close(old);
    if (fd < 0 || close(fd) != 0)
        error_set_system(error, errno, "cannot write %s", draft->label);
    return error_ok(error);
}

bool draft_begin(Draft *draft)
{
    Arena *arena = draft->arena;
    enlist(draft);
    const char *folder = path_folder(draft->target, arena), *leaf = path_leaf(draft->target);
    /* A long name is cut to leave room for the rest; the checksum keeps such names apart. */
    const char *stem =
        arena_format(arena, ".%.100s.gpubatch-%08lx", leaf, crc32_z(0, (const Bytef *)leaf, strlen(leaf)));
    const char *lock_path = arena_format(arena, "%s/%s.lock", folder, stem),
               *prefix = arena_format(arena, "%s.tmp", stem);
    bool existed = false, locked = error_ok(arena->error) && take_lock(draft, lock_path, &existed);
    draft->turn_path = locked ? NULL : arena_format(arena, "%s/%s.turn", folder, stem);
    if (!error_ok(arena->error))
        return false;
    /* A dead job leaves its lock behind too. Listing the folder for each of its many files would be slow. */
    if (existed)
        remove_leftovers(folder, prefix, locked);

    draft->replaces = stat(draft->target, &draft->before) == 0;
    uint32_t unique = (uint32_t)getpid();
    if (getrandom(&unique, sizeof unique, GRND_NONBLOCK) < 0)
        errno = 0;
    const char *path = arena_format(arena, "%s/%s%s%08" PRIx32, folder, prefix, maker_label().text, unique);
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, draft->replaces ? 0600 : 0666);
    if (fd < 0)
        return error_set_system(arena->error, errno, "cannot write %s", draft->label);
    draft->path = path;
    if (draft->replaces)
        copy_permissions(draft, fd);

    if (close(fd) != 0)
        error_set_system(arena->error, errno, "cannot write %s", draft->label);
    return error_ok(arena->error);
}

bool draft_is_current(const Draft *draft)
{
    struct stat now;
    if (stat(draft->target, &now) != 0 || (draft->replaces && file_unchanged(&now, &draft->before)))
        return true;
    return error_set(draft->arena->error, STATUS_FAILED,
                     "%s was changed by another program while the job ran, so it is left alone", draft->label);
}

/* Level 0 is the target's own. It takes no memory, since a job must not fail for that once files are in place. */
static const char *folder_above(const Draft *draft, int level, char folder[PATH_MAX])
{
    snprintf(folder, PATH_MAX, "%s", draft->target);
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

bool draft_publish(Draft *draft)
{
    if (draft->turn_path)
        take_turn(draft->turn_path);
    bool renamed = draft_is_current(draft) &&
                   (rename(draft->path, draft->target) == 0 ||
                    error_set_system(draft->arena->error, errno, "cannot put %s in place", draft->label));
    if (draft->turn_path)
        rmdir(draft->turn_path);
    if (!renamed)
        return false;
    draft->path = NULL;
    char folder[PATH_MAX];
    for (int level = 0; level <= draft->made_folders; level++) {
        int fd = open(folder_above(draft, level, folder), O_RDONLY | O_DIRECTORY | O_CLOEXEC),
            code = fd < 0 ? 0 : file_close_durably(fd);
        if (code != 0)
            return error_set_system(draft->arena->error, code, "cannot flush the folder of %s", draft->label);
    }
    draft->made_folders = 0;
    return true;
}

void draft_end(Draft *draft)
{
    if (draft->path)
        unlink(draft->path);
    if (draft->lock_path) {
        unlink(draft->lock_path);
        close(draft->lock_fd);
    }
    draft->path = NULL;
    draft->lock_path = NULL;
    delist(draft);
}

void draft_remove_folders(Draft *draft)
{
    char folder[PATH_MAX];
    for (int level = 0; level < draft->made_folders; level++)
        rmdir(folder_above(draft, level, folder));
    draft->made_folders = 0;
}

void draft_abandon_all(void)
{
    pthread_mutex_lock(&begun_mutex); /* for good, so that no draft begins or is freed */
    for (Draft *draft = begun; draft; draft = draft->next) {
        const char *path = draft->path, *lock_path = draft->lock_path;
        if (path)
            unlink(path);
        if (lock_path)
            unlink(lock_path);
    }
    for (Draft *draft = begun; draft; draft = draft->next)
        draft_remove_folders(draft);
}
