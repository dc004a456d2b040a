/* Host memory that other processes of a node can map. It has no name in any folder, so a killed job leaves nothing. */
#ifndef COMM_WINDOW_H
#define COMM_WINDOW_H

#include "kernels/backend.h"

/* How another process finds it. Zeroed, it names none. */
typedef struct WindowName {
    int process, fd;
    uint64_t file_system, inode;
} WindowName;

/* All of these return NULL with `why` set, or memory that is pinned for the device. */
char *window_create(Device *device, int64_t bytes, WindowName *name, Error *why);
char *window_map(Device *device, int64_t bytes, const WindowName *name, Error *why);
/* By its maker, once the others have mapped it. */
void window_withdraw(WindowName *name);
void window_unmap(Device *device, char *window, int64_t bytes);

#endif
