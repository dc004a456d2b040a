#include "comm/window.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static char *map_and_pin(Device *device, int fd, int64_t bytes, Error *why)
{
    char *window = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (window == MAP_FAILED) {
        error_set_system(why, errno, "cannot map shared memory");
        return NULL;
    }
    if (!device->backend->pin || device->backend->pin(window, bytes, why))
        return window;
    munmap(window, bytes);
    return NULL;
}

char *window_create(Device *device, int64_t bytes, WindowName *name, Error *why)
{
    struct stat file;
    char *window = NULL;
    int fd = memfd_create("gpubatch", MFD_CLOEXEC);
    if (fd < 0 || ftruncate(fd, bytes) != 0 || fstat(fd, &file) != 0)
        error_set_system(why, errno, "cannot make shared memory");
    else if ((window = map_and_pin(device, fd, bytes, why)))
        *name = (WindowName){.process = getpid(), .fd = fd, .file_system = file.st_dev, .inode = file.st_ino};
    if (!window && fd >= 0)
        close(fd);
    return window;
}

char *window_map(Device *device, int64_t bytes, const WindowName *name, Error *why)
{
    Label path = {""};
    text_append(path.text, sizeof path.text, "/proc/%d/fd/%d", name->process, name->fd);
    /* In another container, these numbers are those of some other process's file. */
    struct stat file;
    if (stat(path.text, &file) != 0 || file.st_dev != name->file_system || file.st_ino != name->inode) {
        error_set(why, STATUS_FAILED, "its process cannot be seen in /proc");
        return NULL;
    }
    int fd = open(path.text, O_RDWR | O_CLOEXEC);
    if (fd < 0) {
        error_set_system(why, errno, "cannot open %s", path.text);
        return NULL;
    }
    char *window = map_and_pin(device, fd, bytes, why);
    close(fd);
    return window;
}

void window_withdraw(WindowName *name)
{
    if (name->process)
        close(name->fd);
    *name = (WindowName){0};
}

void window_unmap(Device *device, char *window, int64_t bytes)
{
    if (device->backend->unpin)
        device->backend->unpin(window);
    munmap(window, bytes);
}
