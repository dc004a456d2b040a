/* The parts of the HDF5 reader: where a dataset is, what its axes and values mean, and how it is read. */
#ifndef FORMATS_HDF5_INPUT_H
#define FORMATS_HDF5_INPUT_H

#include "formats/box.h"
#include "formats/hdf5/base.h"
#include "formats/netcdf/conventions.h"

/* Finding a dataset (links.c). */

/* A path in a file. */
typedef struct Location {
    SourceFile *file;
    const char *path;
} Location;

typedef enum Absence {
    ABSENT_NOTHING,
    ABSENT_NAME,   /* there is no link of that name */
    ABSENT_TARGET, /* a link leads nowhere */
} Absence;

/* Opens an input's file for reading, live or not. Negative on failure. */
hid_t hdf5_open_input(const SourceFile *file, Error *error);
/*
 * Follows the soft and external links of a location, which then has hard links only, and opens its file. The source
 * gets each file on the way. Negative on failure.
 */
hid_t hdf5_follow_links(Location *location, Source *source, Absence *absence, Error *error);
/* Looks for a file that `from` names, where the library would. `variable` may list folders. NULL if there is none. */
const char *hdf5_find_file(const char *name, const SourceFile *from, const char *variable, Arena *arena);
/* The path of a file under one of the library's prefixes, which may start with ${ORIGIN}. */
const char *hdf5_under_prefix(const char *prefix, const char *name, const SourceFile *from, Arena *arena);

/* Where its values lie (storage.c, virtual.c). */

typedef struct Mapping Mapping;

/* A dataset, in the source's arena. A scalar has one axis of length 1 here. */
typedef struct Storage {
    Location location;
    int axes;
    hsize_t *lengths;
    H5S_class_t space_class;
    bool has_gaps;       /* some elements are stored nowhere */
    int64_t chunk_bytes; /* if it has filters */

    bool is_virtual;
    Mapping *mappings;
    int mapping_count;
    void *fill;                   /* of its gaps, as an element in memory; NULL for zeros */
    const struct Storage *padded; /* its one source, if it only adds gaps after that */
} Storage;

/*
 * Refuses missing filters and missing files behind a dataset, and warns of parts that were never written. It runs even
 * if the error is set, so that the source knows its files. `element` is the type in memory. NULL on failure.
 */
Storage *hdf5_find_storage(Source *source, Location location, hid_t dataset, hid_t element, Error *error);
/* The same for a dataset that is not virtual. `name` is for messages. */
bool hdf5_check_stored(Storage *storage, Source *source, const char *name, hid_t dataset, hid_t creation, Error *error);
/* Warns that so many bytes read as the fill value, or refuses too many. */
void hdf5_note_absent(Source *source, double bytes, const char *what, Error *error);
/* A larger array that starts with this one, and has gaps after it. NULL on failure. */
Storage *hdf5_pad_storage(const Storage *inner, const hsize_t *lengths, void *fill, Source *source);
/* Has the library give back the memory that the probe took for mappings, once the dataset is closed. */
void hdf5_release_mappings(const Source *source);

/* Reading them (transfer.c). */

/* A mapping's selections as the library has them, which are slow to build if they have many blocks. */
typedef struct MappingSpaces {
    const Mapping *mapping;
    hid_t to, from;
} MappingSpaces;

/* The datasets that are open for one input. Set the first two fields, and zero the rest. */
typedef struct Transfer {
    const Source *source;
    hid_t element;
    struct OpenDataset *open;
    int capacity;
    int64_t uses;
    MappingSpaces spaces[16];
} Transfer;

/* Returns the dataset of a storage that is not virtual, which the transfer keeps open. Negative on failure. */
hid_t transfer_dataset(Transfer *transfer, const Storage *storage, Error *error);
/* Reads a box of the storage into dense memory. */
bool transfer_read(Transfer *transfer, const Storage *storage, const hsize_t *start, const hsize_t *count, void *out,
                   Error *error);
void transfer_close(Transfer *transfer);

/* What its axes mean (shape.c, dimensions.c). */

/* How the stored dimensions map to ours. */
typedef struct StoredShape {
    int count;
    int inner; /* this many of the last belong to the type, which is an array */
    int64_t lengths[MAX_AXES];
    int order[MAX_AXES]; /* which of `axes` each one is */
    bool permuted;
    Axes axes;
} StoredShape;

/* Refuses a shape of more elements than an array may have. */
bool hdf5_check_size(const char *name, int axes, const hsize_t *lengths, Error *error);
/* Fills in the source's axes and alpha. */
bool hdf5_read_shape(StoredShape *shape, Source *source, hid_t dataset, const Storage *storage, Attributes attributes,
                     Error *error);
/* Names the first `count` axes, which are in the stored order, and gives them their coordinates. */
void hdf5_read_dimensions(Axes *axes, int count, DimensionKind *kinds, Source *source, hid_t dataset,
                          Attributes attributes);

/* What its values mean (values.c, conventions.c). */

typedef struct Hdf5Header {
    const Storage *storage;
    StoredShape shape;
    Decoder decoder;
    bool is_bits;
} Hdf5Header;

/* The type of one number, which the caller drops. */
hid_t hdf5_number_type(hid_t dataset);
/* Fills in the header's decoder and the source's type, for numbers of that type. */
bool hdf5_choose_decoder(Hdf5Header *header, Source *source, hid_t dataset, hid_t type, Error *error);
/* What to ask the library for, which the caller drops: a number, or an array of them if `axes` is not 0. */
hid_t hdf5_element_type(const Hdf5Header *header, int axes, const hsize_t *lengths);

/* Warns where the program that wrote the file is known to give stored values another meaning. */
void hdf5_check_conventions(Source *source, hid_t dataset, const Decoder *decoder);
/* Whether the object is a group that holds a sparse matrix. */
bool hdf5_is_sparse_matrix(hid_t object);

/* All of that (probe.c, list.c). */

bool hdf5_probe(Hdf5Header *header, Source *source, Error *error);
int hdf5_list(Source *source, const char ***names);

#endif
