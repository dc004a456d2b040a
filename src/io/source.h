/* An array in an input file, for one process. */
#ifndef IO_SOURCE_H
#define IO_SOURCE_H

#include "core/array.h"
#include "core/view.h"
#include "io/file.h"
#include "io/name.h"

typedef struct ReadOptions {
    Layout layout; /* LAYOUT_IMAGE or LAYOUT_STACK settles three dimensions; anything else leaves it to the file */
    bool raw;      /* neither unpack nor transpose */
} ReadOptions;

/* What makes two names the same stored array. A PNG's object is all zero. */
typedef struct StoredId {
    struct stat file;
    unsigned char object[16];
} StoredId;

typedef struct Source Source;

/* One a file format. */
typedef struct Reader {
    /* Reads the header into `info`, `id`, the remarks and `state`, which close must be able to release. */
    bool (*open)(Source *source, Error *error);
    bool (*read)(Source *source, const View *to, int threads, Error *error);
    void (*close)(Source *source);
    bool sequential; /* rows can be read only once, in order, so one rank reads for all */
} Reader;

struct Source {
    ArrayName name;
    ReadOptions options;
    Arena *arena;

    const Reader *reader;
    const char *label; /* the name in full, for messages */
    ArrayInfo info;
    StoredId id;
    StoredId *parts; /* the datasets behind a virtual one */
    int part_count;
    char note[512];    /* how it is read, where that is not plain */
    char warning[256]; /* data that is not really there */
    struct stat seen;  /* the named file, when it was probed */

    /* A dataset with filters is decoded in whole chunks, which a cache keeps. */
    Grid chunk;
    int64_t chunk_bytes; /* with all its channels; 0 without such chunks */
    int64_t cache_bytes; /* set by the plan, before the source is opened again */
    Rect expected;       /* what the next few reads add up to, if that is known */

    /* The host memory that reading takes besides the cache: this much, and so many times a read's own size. */
    int64_t fixed_bytes, copies;
    /* It can be read faster with this much more, if that is not 0. The plan decides. */
    int64_t whole_bytes;
    bool reads_whole;

    int fd;
    void *state; /* NULL while closed */
};

/* Reads the header and closes the file again. `name`, `options` and `arena` are set beforehand. */
bool source_probe(Source *source, Error *error);
/* Fails if the file has changed since the probe. Closing is safe in any state. */
bool source_open(Source *source, Error *error);
void source_close(Source *source);
/* `to` is dense host memory of the source's type. */
bool source_read(Source *source, const View *to, int threads, Error *error);

/* Every dataset of an HDF5 file, readable or not. Any other file has none, and probing it says why. */
int source_list_datasets(const char *path, const char ***datasets, Arena *arena);

/* The cache with which reading `rect` in strips decodes each chunk once. */
int64_t source_cache_needed(const Source *source, Rect rect);
/* The host memory for reads of up to `read_bytes`. */
int64_t source_host_bytes(const Source *source, int64_t read_bytes);

/* For readers. */
void source_note(Source *source, const char *format, ...) PRINTF_LIKE(2, 3);
extern const Reader HDF5_READER, PNG_READER;

#endif
