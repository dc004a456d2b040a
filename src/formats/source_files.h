/* Every file that an input reads from, and the objects in them that make it up, as they were when it was probed. */
#ifndef FORMATS_SOURCE_FILES_H
#define FORMATS_SOURCE_FILES_H

#include "formats/file.h"

typedef struct SourceFile {
    const char *path;
    struct stat seen;
    bool grows;         /* a program may still append to it, in HDF5's SWMR mode */
    bool raw;           /* its bytes are read by their offsets, whatever else it may be */
    bool holds_dataset; /* and not just links or raw data */
} SourceFile;

/* Tells the objects of one HDF5 file apart. All zero for any other format. */
typedef struct ObjectId {
    unsigned char bytes[16];
} ObjectId;

typedef struct SourcePart {
    const SourceFile *file;
    ObjectId object;
    bool is_link; /* a group that a link on the way leads to, and not a dataset */
} SourcePart;

typedef struct SourceFiles {
    SourceFile **list; /* each once, from the one that was named */
    int count;
    bool grow;         /* any of them does */
    SourcePart own;    /* the array itself */
    SourcePart *parts; /* the rest; the source of each virtual mapping follows its own sources */
    int part_count;
    void *known; /* a search tree of the list, until source_files_end */
} SourceFiles;

/*
 * Returns the entry of the file that is open as `fd`, which is made the first time. NULL on failure, and for what is
 * not a regular file or is locked for writing.
 */
SourceFile *source_files_add(SourceFiles *files, const char *path, int fd, Arena *arena, Error *error);
/* Opens and closes the file for that. */
SourceFile *source_files_add_path(SourceFiles *files, const char *path, Arena *arena, Error *error);
void source_files_add_part(SourceFiles *files, SourcePart part, Arena *arena);
/* Adds copies of all of `other`. Returns the entry of the file that it named, or NULL. */
const SourceFile *source_files_merge(SourceFiles *files, const SourceFiles *other, Arena *arena);
/* When no more will be added. */
void source_files_end(SourceFiles *files);

/* The entry that is the same file, or NULL. */
const SourceFile *source_files_find(const SourceFiles *files, const struct stat *file);
/* Fails unless `now` is the file as it was seen. NULL stands for a file that is gone. */
bool source_file_compare(const SourceFile *file, const struct stat *now, Error *error);
/* The same for the file that has its path now. */
bool source_file_check(const SourceFile *file, Error *error);

#endif
