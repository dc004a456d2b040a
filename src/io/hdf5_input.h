/* The parts of the HDF5 reader: what the axes mean, what the values mean, and whether the data is there. */
#ifndef IO_HDF5_INPUT_H
#define IO_HDF5_INPUT_H

#include "io/hdf5_base.h"

/* How the stored dimensions map to ours. */
typedef struct StoredShape {
    int count;
    int64_t lengths[MAX_DIMENSIONS];
    Axis axes[MAX_DIMENSIONS];
    bool permuted;
} StoredShape;

/* Fills in the source's layout, lengths and alpha. */
bool hdf5_read_shape(StoredShape *shape, Source *source, hid_t dataset, Error *error);

typedef enum Encoding {
    ENCODING_PLAIN, /* the library converts it to our type without loss */
    ENCODING_HALF,
    ENCODING_INT64,
    ENCODING_UINT64,
    ENCODING_QUAD,
} Encoding;

enum { MAX_MISSING = 16 };

/* How stored values become ours. */
typedef struct Decoder {
    Encoding encoding;
    hid_t memory_type; /* what to ask the library for; owned */
    Type plain_type;   /* before unpacking */
    bool unpacks;
    double scale, offset, wrap; /* `wrap` is added to negative values that are marked _Unsigned */
    double missing[2 * MAX_MISSING];
    int missing_count;
} Decoder;

/* Fills in the source's type. */
bool decoder_create(Decoder *decoder, Source *source, hid_t dataset, Error *error);
/* Whether `memory_type` is already the source's type and the values need no work. */
bool decoder_is_identity(const Decoder *decoder);
bool decoder_run(const Decoder *decoder, const Source *source, const void *stored, void *out, int64_t count,
                 int threads, Error *error);

/* Refuses missing filters and missing files behind a dataset, and warns of parts that were never written. */
bool hdf5_check_storage(Source *source, hid_t dataset, Error *error);

#endif
