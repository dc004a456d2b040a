/* How a format is written. One process lays a file out, and all of them then add their values. */
#ifndef FORMATS_WRITER_H
#define FORMATS_WRITER_H

#include "formats/region.h"
#include "formats/source.h"

enum { LEVEL_UNSET = -1 };

/* What an output or a checkpoint records of how it was made. */
typedef struct Record {
    const char *job;
    const char *stamp; /* of the job and its inputs, in a batch's outputs; otherwise NULL */
    const char *state; /* makes the file a checkpoint, which keeps nothing of the one before; otherwise NULL */
} Record;

typedef struct Encoder Encoder;

/* An array in an output file. Unless it has chunks or an encoder, its values lie in one piece. */
typedef struct StoredArray {
    const char *name; /* in a format that keeps several in a file; otherwise NULL */
    ArrayInfo info;
    int dropped_axes; /* of a stack: 1 stores frames of one column as a matrix, and 2 single numbers as a vector */
    int level;        /* of deflate */
    int quality;

    /* Set by the writer's `fit`. */
    bool chunked; /* in HDF5's way */
    const Encoder *encoder;
    Grid chunk; /* or a group of the encoder */
    Coding coding;

    /* Set when the file is laid out. */
    int64_t offset;           /* of the values, or of the first group */
    const char *path, *label; /* of the file */
} StoredArray;

/* What a format needs to know of all the groups so far, such as their checksum. All zero for none. */
typedef struct GroupSum {
    int64_t check, length;
} GroupSum;

/* Compresses groups of whole rows on their own. They follow each other in the file, in storage order. */
struct Encoder {
    int rows_above; /* that it looks at, and that lie just before a group in memory */
    /* The room that a group needs at `out`, and what a thread allocates for it. */
    int64_t (*capacity)(const StoredArray *array);
    int64_t (*thread_bytes)(const StoredArray *array);
    /* `rows` is dense host memory. Returns the length, or -1 if memory ran out. Thread-safe. */
    int64_t (*encode)(const StoredArray *array, const View *rows, unsigned char *out, GroupSum *sum);

    /* The rest may be NULL. Those that write return 0 or an errno value. */
    GroupSum (*join)(GroupSum first, GroupSum second);
    int (*note_place)(const StoredArray *array, int fd, Rect group, int64_t offset, int64_t bytes);
    int (*finish)(int fd, int64_t offset, GroupSum sum);
};

/* What makes two names the same stored object. */
typedef struct StoredId {
    struct stat file;
    ObjectId object;
} StoredId;

typedef struct Writer {
    bool compresses, has_quality; /* the keys that count */
    /* Settles how it is stored, perhaps in another type. Returns NULL, or why it cannot be, as in "which is ...". */
    const char *(*fit)(StoredArray *array, Arena *arena);
    /* Writes all but the values to their `path`, which is empty unless the format keeps what a file holds. */
    bool (*lay_out)(StoredArray *const *arrays, int count, const Record *record, Arena *arena);

    /* Only for a format that keeps several arrays in a file. */
    /* Whether the array can be added without harm. `replaced` becomes the object that now has its name, or all zero. */
    bool (*check_place)(const char *path, const char *name, StoredId *replaced, Arena *arena);
    /* Whether replacing these arrays leaves nothing of the file worth keeping. */
    bool (*holds_only)(const char *path, StoredArray *const *arrays, int count);

    /* Empty if there is none, or the file is not whole. */
    Label (*read_stamp)(const Reader *reader, const char *path, const char *name);
    /* Puts another of the same length in its place. */
    bool (*change_stamp)(const char *path, const char *name, const char *stamp);

    bool keeps_coordinates;
    const char *keeps_placement; /* the format whose placement it writes, or NULL */
} Writer;

static inline bool stored_is_plain(const StoredArray *array)
{
    return !array->chunked && !array->encoder;
}

static inline Axes stored_axes(const StoredArray *array)
{
    Axes axes = array_axes(&array->info);
    axes.count -= array->dropped_axes;
    return axes;
}

/* For the writers of files that hold one array. */

/* Makes the file `length` bytes long, of which these are the first. */
bool writer_put_head(const StoredArray *array, const void *head, int64_t bytes, int64_t length, Error *error);
/* A stamp is kept as this and its text, within the first 2 KiB. */
#define STAMP_PREFIX "gpubatch stamp "
Label writer_read_stamp(const Reader *reader, const char *path, const char *name);
bool writer_change_stamp(const char *path, const char *name, const char *stamp);
/* The start of `fit` for one picture of at most `widest`. A float that descends from a picture takes that one's type.
 */
const char *writer_fit_picture(StoredArray *array, Type widest, Arena *arena);

#endif
