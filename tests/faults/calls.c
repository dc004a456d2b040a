/* Calls to the system that fail on request. */
#include "faults.h"
#include "formats/library.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static long number(const char *name, long fallback)
{
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 10) : fallback;
}

static void wait_for_test(void)
{
    close(open("../waiting", O_WRONLY | O_CREAT, 0666));
    for (int i = 0; i < 6000 && access("../waiting", F_OK) == 0; i++)
        usleep(10000);
}

bool fault_strikes(const char *call)
{
    static atomic_long count;
    const char *chosen = getenv("FAULT_CALL"), *effect = getenv("FAULT_EFFECT");
    if (!chosen || !effect || strcmp(chosen, call) != 0 ||
        number("OMPI_COMM_WORLD_RANK", number("PMI_RANK", number("PMIX_RANK", 0))) != number("FAULT_RANK", 0))
        return false;
    long late = ++count - number("FAULT_AT", 1);
    if (late < 0 || (late > 0 && number("FAULT_EFFECT", 0) != ENOSPC))
        return false;
    if (late == 0)
        fputs("planted\n", stderr);
    if (strcmp(effect, "kill") == 0)
        raise(SIGKILL);
    if (strcmp(effect, "usr1") == 0)
        raise(SIGUSR1);
    if (strncmp(effect, "term", 4) == 0)
        raise(SIGTERM);
    if (strstr(effect, "wait"))
        wait_for_test();
    errno = (int)number("FAULT_EFFECT", 0);
    return errno != 0;
}

static bool is_scratch(int fd)
{
    struct stat file;
    return fstat(fd, &file) == 0 && file.st_nlink == 0;
}

#define EXPORTED __attribute__((visibility("default")))

/* These three replace the C library's, so that HDF5's own calls fail too. */
EXPORTED ssize_t pwrite64(int fd, const void *data, size_t bytes, off64_t offset)
{
    if (getenv("FAULT_CALL") && fault_strikes(is_scratch(fd) ? "write scratch" : "write"))
        return -1;
    return ((__typeof__(pwrite64) *)dlsym(RTLD_NEXT, "pwrite64"))(fd, data, bytes, offset);
}

EXPORTED ssize_t pwrite(int fd, const void *data, size_t bytes, off_t offset)
{
    return pwrite64(fd, data, bytes, offset);
}

EXPORTED int flock(int fd, int operation)
{
    errno = (int)number("FAULT_LOCKS", 0);
    if (errno || getenv("FAULT_ALONE"))
        return errno ? -1 : 0;
    return ((__typeof__(flock) *)dlsym(RTLD_NEXT, "flock"))(fd, operation);
}

__attribute__((constructor)) static void load(void)
{
    fault_strikes("load");
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap chooses these names. */
__typeof__(io_start) __real_io_start, __wrap_io_start;
__typeof__(calloc) __real_calloc, __wrap_calloc;
__typeof__(fallocate) __real_fallocate, __wrap_fallocate;
__typeof__(fcntl) __real_fcntl, __wrap_fcntl;
__typeof__(gethostname) __real_gethostname, __wrap_gethostname;
__typeof__(fsync) __real_fsync, __wrap_fsync;
__typeof__(glob) __real_glob, __wrap_glob;
__typeof__(madvise) __real_madvise, __wrap_madvise;
__typeof__(memfd_create) __real_memfd_create, __wrap_memfd_create;
__typeof__(rename) __real_rename, __wrap_rename;

/* The CUDA runtime is linked in, and allocates before the program starts and after it ends. */
static bool running;

static void end_running(void)
{
    running = false;
}

void __wrap_io_start(void)
{
    running = atexit(end_running) == 0;
    __real_io_start();
}

void *__wrap_calloc(size_t count, size_t bytes)
{
    return running && fault_strikes(count * bytes < 64 * KIB ? "allocate small" : "allocate")
               ? NULL
               : __real_calloc(count, bytes);
}

int __wrap_fallocate(int fd, int mode, off_t offset, off_t bytes)
{
    return fault_strikes(is_scratch(fd) ? "reserve scratch" : "reserve") ? -1
                                                                         : __real_fallocate(fd, mode, offset, bytes);
}

int __wrap_fcntl(int fd, int command, ...)
{
    va_list arguments;
    va_start(arguments, command);
    struct flock *lock = va_arg(arguments, struct flock *);
    va_end(arguments);
    const char *alone = getenv("FAULT_ALONE");
    bool locks = command == F_OFD_GETLK || command == F_OFD_SETLK;
    if (locks && (errno = (int)number("FAULT_LOCKS", 0)))
        return -1;
    if (!locks || !alone || !strstr(alone, "fcntl"))
        return __real_fcntl(fd, command, lock);
    if (command == F_OFD_GETLK)
        lock->l_type = F_UNLCK;
    return 0;
}

int __wrap_gethostname(char *name, size_t capacity)
{
    const char *host = getenv("FAULT_HOST");
    return host ? snprintf(name, capacity, "%s", host) < 0 : __real_gethostname(name, capacity);
}

int __wrap_glob(const char *pattern, int flags, int (*on_error)(const char *, int), glob_t *found)
{
    if (getenv("FAULT_FABRIC") && strstr(pattern, "infiniband"))
        pattern = number("FAULT_FABRIC", 0) ? "/" : "";
    return __real_glob(pattern, flags, on_error, found);
}

int __wrap_fsync(int fd)
{
    return fault_strikes("flush") ? -1 : __real_fsync(fd);
}

int __wrap_madvise(void *start, size_t bytes, int advice)
{
    return advice != MADV_HUGEPAGE && fault_strikes("map") ? -1 : __real_madvise(start, bytes, advice);
}

int __wrap_memfd_create(const char *name, unsigned flags)
{
    return strcmp(name, "gpubatch") == 0 && fault_strikes("window") ? -1 : __real_memfd_create(name, flags);
}

int __wrap_rename(const char *from, const char *to)
{
    return fault_strikes("rename") ? -1 : __real_rename(from, to);
}
/* NOLINTEND(bugprone-reserved-identifier) */
