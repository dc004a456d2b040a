/* The parts of the HDF5 reader: what the axes mean, what the values mean, and whether the data is there. */
#ifndef IO_HDF5_INPUT_H
#define IO_HDF5_INPUT_H

#include "io/hdf5_base.h"

/* How the stored dimensions map to ours. */
typedef struct StoredShape {
    int count;
    int inner; /* this many of the last belong to the type, which is an array */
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

/* The type of one number, which the caller drops. */
hid_t hdf5_number_type(hid_t dataset);
/* Fills in the source's type. */
bool decoder_create(Decoder *decoder, Source *source, hid_t dataset, Error *error);
/* Whether `memory_type` is already the source's type and the values need no work. */
bool decoder_is_identity(const Decoder *decoder);
bool decoder_run(const Decoder *decoder, const Source *source, const void *stored, void *out, int64_t count,
                 int threads, Error *error);

/* Refuses missing filters and missing files behind a dataset, and warns of parts that were never written. */
bool hdf5_check_storage(Source *source, hid_t dataset, int depth, Error *error);
/* The same for each source of a virtual dataset, `depth` below the named one. Returns how many elements have none. */
int64_t hdf5_check_virtual(Source *source, hid_t dataset, hid_t creation, int depth, Error *error);
/* The path of a file under one of the library's prefixes, which may start with ${ORIGIN}. */
const char *hdf5_under_prefix(const char *prefix, const char *name, hid_t dataset, Arena *arena);

#endif
