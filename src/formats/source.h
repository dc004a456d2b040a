/* An array in an input file, for one process. */
#ifndef FORMATS_SOURCE_H
#define FORMATS_SOURCE_H

#include "core/axes.h"
#include "core/view.h"
#include "formats/name.h"
#include "formats/source_files.h"

typedef struct ReadOptions {
    Layout layout; /* LAYOUT_IMAGE or LAYOUT_STACK says whether the last dimension is channels, unless there are four */
    bool raw;      /* neither unpack nor transpose */
    bool coordinates; /* are of use, since an output can hold them */
} ReadOptions;

/* Values that probably do not mean what they say. Reading one draws the warning. */
typedef struct Suspect {
    double low, high;
    const char *warning;
} Suspect;

/* Stored integers, of which those outside a range or equal to `fill` are missing. */
typedef struct Integers {
    Type type;
    double lowest, highest, fill; /* infinite, or NaN, where there is none */
} Integers;

typedef struct Source Source;

/* One a file format. */
typedef struct Reader {
    /* Sets `state`, which close must be able to release. The first time, it also fills in what the header says. */
    bool (*open)(Source *source, Error *error);
    bool (*read)(Source *source, const View *to, int threads, Error *error);
    void (*close)(Source *source);
    /* The names of all its arrays, readable or not, in the source's arena. NULL where a file holds one. */
    int (*list)(Source *source, const char ***names);
    bool sequential; /* rows can be read only once, in order, so one rank reads for all */
} Reader;

struct Source {
    ArrayName name;
    ReadOptions options;
    Arena *arena;

    const Reader *reader;
    void *header;      /* what the reader keeps from the probe, in the arena */
    const char *label; /* the name in full, for messages */
    ArrayInfo info;
    SourceFiles files;
    char note[768];    /* how it is read, where that is not plain */
    char warning[768]; /* data that is not really there, or may mean something else */
    const Suspect *suspect;
    bool suspect_read;
    bool has_gaps;  /* some elements read as a fill value */
    bool corrected; /* release 0.1.0 gave it another type or shape */

    /* Integers that need a float type only if a cell is missing. They have that type until source_settle_type. */
    bool type_is_open;
    Integers integers;

    Axis along; /* if it is joined from several files */
    bool is_joined;
    bool joins_vectors; /* or single numbers */

    /* Compressed data is decoded in whole chunks, which a cache keeps. */
    Grid chunk;
    int64_t chunk_bytes; /* with all its channels; 0 without such chunks */
    int64_t cache_bytes; /* set by source_size_cache, before the source is opened again */
    Rect expected;       /* what the next few reads add up to, if that is known */
    /* Chunks that reach over several frame axes are quickest read in larger groups, if the budget allows. */
    Grid lone_chunk, chunk_group;
    int64_t lone_chunk_bytes, chunk_group_bytes;
    /* If the chunks are blocks, threads decode them. Each is quickest with a run of so many in a row. */
    int64_t worker_bytes, block_run;
    int workers; /* set with the cache */
    /* The cache of a virtual dataset holds open sources. */
    int part_limit;     /* the most of them that are worth keeping open */
    int64_t part_bytes; /* of each; 0 for any other source */

    /* The host memory that reading takes besides the cache: this much, and so many times a read's own size. */
    int64_t fixed_bytes, copies;
    int64_t probe_bytes; /* what the probe took, and has given back */
    /* It can be read faster with this much more, if that is not 0. The plan decides. */
    int64_t whole_bytes;
    bool reads_whole;
    bool reads_once; /* and on one thread, so a block that is read whole need not be kept */

    int fd;
    void *state; /* NULL while closed */
};

/*
 * Reads the header and closes the file again. `name`, `options` and `arena` are set beforehand. Even after a failure,
 * `files` has all that could be found.
 */
bool source_probe(Source *source, Error *error);
/* Fails if the file has changed since the probe. Closing is safe in any state. */
bool source_open(Source *source, Error *error);
void source_close(Source *source);
/* `to` is dense host memory of the source's type. */
bool source_read(Source *source, const View *to, int threads, Error *error);
/* Closes it after the last read, and fails if any file behind it has changed since the probe. */
void source_finish(Source *source, Error *error);

void source_settle_type(Source *source, bool holds_nan);

/* The names of the arrays in a file that holds several. Any other file has none, and probing it tells of that. */
int source_list_names(const char *path, const char ***names, Arena *arena);

/* The most that one input's cache takes as a rule, of a host budget that is 0 if the job gives none. */
int64_t source_largest_cache(int64_t host_budget);
/* Gives it a cache that suits the budget, or the least that it needs. */
void source_size_cache(Source *source, int64_t host_budget, int threads);
/* The cache with which reading `rect` in strips decodes each chunk once. */
int64_t source_cache_needed(const Source *source, Rect rect);
/* The host memory for reads of up to `read_bytes`. */
int64_t source_host_bytes(const Source *source, int64_t read_bytes);

/* The rest is for readers. */

/* Each adds to its text, unless that says the same already. */
void source_note(Source *source, const char *format, ...) PRINTF_LIKE(2, 3);
void source_warn(Source *source, const char *format, ...) PRINTF_LIKE(2, 3);
/* Refuses the name of an array, or its absence, and lists those that the file has. `kind` is such as "variable". */
void source_refuse_name(const Source *source, const char *kind, const char *remark, const char **names, int count,
                        Error *error);
/* Zeroed memory in its arena, or NULL with the error set. */
void *source_allocate(const Source *source, int64_t bytes, Error *error);

/* What a file says of the last dimension. */
typedef enum LastAxis { LAST_UNKNOWN, LAST_CHANNELS, LAST_COLUMNS } LastAxis;

bool source_check_rank(const Source *source, int64_t count, Error *error);
/* Settles whether the axes end in channels, and gives them to the source. */
bool source_set_shape(Source *source, Axes *axes, LastAxis said, Error *error);

#endif
