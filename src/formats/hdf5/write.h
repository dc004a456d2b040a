/* Storing the chunks of an HDF5 dataset that has been laid out with some. */
#ifndef FORMATS_HDF5_WRITE_H
#define FORMATS_HDF5_WRITE_H

#include "formats/writer.h"

/* Closing is safe in any state. */
typedef struct ChunkWriter {
    const StoredArray *plan;
    int64_t file, dataset;
} ChunkWriter;

void chunk_writer_open(ChunkWriter *writer, const StoredArray *plan, Error *error);
/* `data` is the chunk that starts where `place` does, shuffled and deflated. */
void chunk_writer_put(const ChunkWriter *writer, Rect place, const void *data, int64_t bytes, Error *error);
void chunk_writer_close(ChunkWriter *writer, Error *error);

#endif
