#include "formats/coherence.h"

#include "core/text.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

static bool ask_server(int folder, const char *path, int flags)
{
    struct statx answer;
    return statx(folder, path, AT_STATX_FORCE_SYNC | flags, STATX_BASIC_STATS, &answer) == 0;
}

/* The folder that the first `length` characters of the path name. */
static bool ask_of_folder(const char *path, size_t length)
{
    char folder[PATH_MAX] = "";
    text_append(folder, sizeof folder, "%.*s.", (int)length, path);
    return ask_server(AT_FDCWD, folder, 0);
}

/* A host drops what it remembers of a folder's names when it learns that the folder has changed. */
void coherence_refresh(const char *path)
{
    const char *last = strrchr(path, '/');
    if (!ask_of_folder(path, last ? (size_t)(last + 1 - path) : 0) && last) {
        bool found = ask_of_folder(path, 0);
        for (const char *slash = strchr(path, '/'); slash && found; slash = strchr(slash + 1, '/'))
            found = ask_of_folder(path, (size_t)(slash + 1 - path));
    }
    ask_server(AT_FDCWD, path, 0);
}

bool coherence_stat(const char *path, struct stat *found)
{
    coherence_refresh(path);
    return stat(path, found) == 0;
}

bool coherence_fstat(int fd, struct stat *found)
{
    ask_server(fd, "", AT_EMPTY_PATH);
    return fstat(fd, found) == 0;
}

static bool is_on_nfs(const char *path)
{
    struct statfs system;
    return statfs(path, &system) == 0 && system.f_type == NFS_SUPER_MAGIC;
}

/*
 * Linux's NFS client widens a write to its whole page, and so puts old bytes over another host's. It does not while
 * its host holds a lock on part of the file, nor for a synchronous write, which is slower. The lock is on a byte that
 * no file reaches, and is the descriptor's own, so that it outlasts the HDF5 library's closing of the same file.
 */
int coherence_open_shared(const char *path)
{
    coherence_refresh(path);
    int fd = open(path, O_RDWR | O_CLOEXEC);
    struct flock byte = {.l_type = F_RDLCK, .l_whence = SEEK_SET, .l_start = INT64_C(1) << 62, .l_len = 1};
    if (fd < 0 || fcntl(fd, F_OFD_SETLK, &byte) == 0 || !is_on_nfs(path))
        return fd;
    close(fd);
    return open(path, O_RDWR | O_CLOEXEC | O_DSYNC);
}

void coherence_drop_pages(const char *path)
{
    int fd = is_on_nfs(path) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return;
    fdatasync(fd); /* only clean pages can be dropped */
    posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
    close(fd);
}
