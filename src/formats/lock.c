#include "formats/lock.h"

#include "core/log.h"
#include "formats/coherence.h"
#include "formats/file.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>
#include <zlib.h>

enum { TOUCH_SECONDS = 1, SILENCE_SECONDS = 5, WATCH_MICROSECONDS = 100000 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, Lock) held;
static struct stat last_silent; /* the lock that was last watched in vain */

Label lock_signature(void)
{
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    Label label = {""};
    text_append(label.text, sizeof label.text, "%08lx-%ld-", crc32_z(0, (const Bytef *)host, strlen(host)),
                (long)getpid());
    return label;
}

bool lock_signer_is_dead(const char *signature)
{
    enum { HOST_LENGTH = 9 };
    bool here = strncmp(signature, lock_signature().text, HOST_LENGTH) == 0;
    long process = here ? strtol(signature + HOST_LENGTH, NULL, 10) : 0;
    return process > 0 && kill((pid_t)process, 0) != 0 && errno == ESRCH;
}

static void *touch_all(void *nothing)
{
    for (;;) {
        sleep(TOUCH_SECONDS);
        pthread_mutex_lock(&mutex);
        for (const Lock *lock = LIST_FIRST(&held); lock; lock = LIST_NEXT(lock, held))
            futimens(lock->fd, NULL);
        pthread_mutex_unlock(&mutex);
    }
    return nothing;
}

static void start_touching(void)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, touch_all, NULL) == 0)
        pthread_detach(thread);
}

/* Its holder may have removed the file, and another job made a new one. */
static bool still_has_name(int fd, const char *path, struct stat *now)
{
    struct stat named;
    return coherence_fstat(fd, now) && coherence_stat(path, &named) && file_same(now, &named);
}

/* A dead job's locks all fell silent together, so one wait serves for them all. Hosts' clocks are never compared. */
static bool is_known_silent(const struct stat *lock)
{
    pthread_mutex_lock(&mutex);
    bool known = lock->st_dev == last_silent.st_dev && labs(lock->st_mtime - last_silent.st_mtime) <= TOUCH_SECONDS;
    pthread_mutex_unlock(&mutex);
    return known;
}

static LockResult watch_holder(int fd, const char *path, const struct stat *before)
{
    Label signature = {""};
    if (is_known_silent(before) ||
        (read(fd, signature.text, sizeof signature.text - 1) > 0 && lock_signer_is_dead(signature.text)))
        return LOCK_TAKEN;
    for (double end = clock_now() + SILENCE_SECONDS; clock_now() < end;) {
        struct stat now;
        usleep(WATCH_MICROSECONDS);
        if (!still_has_name(fd, path, &now))
            return LOCK_VANISHED;
        if (!file_unchanged(&now, before))
            return LOCK_BUSY;
    }
    pthread_mutex_lock(&mutex);
    last_silent = *before;
    pthread_mutex_unlock(&mutex);
    return LOCK_TAKEN;
}

/*
 * Both kinds of lock are taken, since on GPFS only those of fcntl reach other hosts. Where the two are one kind, ours
 * may stand in each other's way, so that of fcntl is asked about first and taken last.
 */
static LockResult take(int fd, const char *path, bool inherited)
{
    const struct flock whole = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    struct flock other = whole;
    if (inherited && fcntl(fd, F_OFD_GETLK, &other) == 0 && other.l_type != F_UNLCK)
        return LOCK_BUSY;
    if (flock(fd, LOCK_EX | LOCK_NB) != 0) {
        if (errno == EWOULDBLOCK)
            return LOCK_BUSY;
        return errno == ESTALE ? LOCK_VANISHED : LOCK_UNSUPPORTED;
    }
    struct stat before;
    if (!still_has_name(fd, path, &before))
        return LOCK_VANISHED;
    LockResult result = inherited ? watch_holder(fd, path, &before) : LOCK_TAKEN;
    if (result == LOCK_TAKEN)
        fcntl(fd, F_OFD_SETLK, &whole);
    return result;
}

/* Without its signature a dead job's lock is only slower to take over. */
static void sign_and_keep_alive(Lock *lock)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    Label signature = lock_signature();
    if (lseek(lock->fd, 0, SEEK_SET) != 0 || write(lock->fd, signature.text, strlen(signature.text)) < 0)
        errno = 0;
    pthread_once(&once, start_touching);
    pthread_mutex_lock(&mutex);
    LIST_INSERT_HEAD(&held, lock, held);
    pthread_mutex_unlock(&mutex);
}

LockResult lock_try(Lock *lock, const char *path)
{
    int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    lock->inherited = fd < 0 && errno == EEXIST;
    if (lock->inherited) {
        coherence_refresh(path);
        fd = open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
        if (fd < 0 && errno == EACCES) /* another user's */
            fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    }
    if (fd < 0)
        return errno == ENOENT || errno == ESTALE ? LOCK_VANISHED : LOCK_FAILED;
    LockResult result = take(fd, path, lock->inherited);
    if (result != LOCK_TAKEN && result != LOCK_UNSUPPORTED) {
        close(fd);
        return result;
    }
    lock->fd = fd;
    lock->path = path;
    sign_and_keep_alive(lock);
    return result;
}

void lock_release(Lock *lock)
{
    const char *path = lock->path;
    if (!path)
        return;
    pthread_mutex_lock(&mutex);
    LIST_REMOVE(lock, held);
    pthread_mutex_unlock(&mutex);
    /* A job that was suspended for long may have lost its lock to another. */
    if (still_has_name(lock->fd, path, &(struct stat){0}))
        unlink(path);
    lock->path = NULL;
    close(lock->fd);
}
