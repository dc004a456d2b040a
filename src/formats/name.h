/* The name of an array in a file: "photo.png", "data.h5" or "data.h5:/group/dataset". */
#ifndef FORMATS_NAME_H
#define FORMATS_NAME_H

#include "core/arena.h"

typedef enum Format { FORMAT_UNKNOWN, FORMAT_PNG, FORMAT_HDF5 } Format;

typedef struct ArrayName {
    const char *path;
    const char *dataset; /* "/a/b", with no empty or "." part; NULL if none was given */
} ArrayName;

ArrayName array_name_parse(const char *text, Arena *arena);
const char *array_name_text(ArrayName name, Arena *arena);

Format format_by_ending(const char *path);
Format format_by_content(int fd);

typedef enum Writer { WRITER_NONE, WRITER_PLAIN, WRITER_SWMR } Writer;

/* Who has an HDF5 file open, or died with it open, as far as the file says. */
Writer hdf5_writer_of(int fd);

#endif
