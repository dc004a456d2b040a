/*
 * File systems on which each host has caches of its own, as on NFS. A host there remembers names, sizes and absences
 * for up to a minute, and writes whole pages back. Elsewhere these calls cost next to nothing.
 */
#ifndef FORMATS_COHERENCE_H
#define FORMATS_COHERENCE_H

#include <stdbool.h>
#include <sys/stat.h>

/* Has this host ask the server again about the path, which need not exist. */
void coherence_refresh(const char *path);
/* stat and fstat, with the server's answer. They return whether there is one. */
bool coherence_stat(const char *path, struct stat *found);
bool coherence_fstat(int fd, struct stat *found);

/* Opens a file of which other processes write other bytes, perhaps of the same page. -1 and errno on failure. */
int coherence_open_shared(const char *path);
/* Forgets the file's cached pages, which lack what other hosts have written since. */
void coherence_drop_pages(const char *path);

#endif
