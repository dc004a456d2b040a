/* HDF5 output. One process lays datasets out; any process may then write their bytes in place. */
#ifndef FORMATS_HDF5_WRITE_H
#define FORMATS_HDF5_WRITE_H

#include "formats/record.h"
#include "formats/source.h"

typedef struct DatasetPlan {
    const char *name;
    ArrayInfo info;
    int dropped_axes; /* of a stack: 1 stores frames of one column as a matrix, and 2 single numbers as a vector */
    int level;        /* of deflate. With 0 the values lie in one piece. */
    Grid chunk;       /* with a level; from hdf5_choose_chunk */

    /* Set by hdf5_lay_out. */
    int64_t offset;           /* of values that lie in one piece */
    const char *path, *label; /* of the file */
} DatasetPlan;

/* What makes two names the same stored object. */
typedef struct StoredId {
    struct stat file;
    ObjectId object;
} StoredId;

/*
 * Whether `dataset` can be written into the existing file without harm to anything else.
 * `replaced` becomes the object that now has that name, or all zero.
 */
bool hdf5_check_place(const char *path, const char *dataset, StoredId *replaced, Arena *arena);

/* Chunks of about a mebibyte, of whole rows where those fit. */
Grid hdf5_choose_chunk(const ArrayInfo *info);

/* Whether replacing these datasets leaves nothing of the file worth keeping. */
bool hdf5_holds_only(const char *path, DatasetPlan *const *datasets, int count);

/* Adds the datasets to the file at `path`, which is empty or HDF5, replacing any of the same name. */
bool hdf5_lay_out(const char *path, const char *label, DatasetPlan *const *datasets, int count, const Record *record,
                  Error *error);

/* Stores the chunks of a dataset that was laid out with a level. Closing is safe in any state. */
typedef struct ChunkWriter {
    const DatasetPlan *plan;
    int64_t file, dataset;
} ChunkWriter;

void chunk_writer_open(ChunkWriter *writer, const DatasetPlan *plan, Error *error);
/* `data` is the chunk that starts where `place` does, shuffled and deflated. */
void chunk_writer_put(const ChunkWriter *writer, Rect place, const void *data, int64_t bytes, Error *error);
void chunk_writer_close(ChunkWriter *writer, Error *error);

#endif
