/* The parts of the TIFF reader: its pages, how they make an array, and how they are decoded. */
#ifndef FORMATS_TIFF_INPUT_H
#define FORMATS_TIFF_INPUT_H

#include "formats/blocks.h"
#include "formats/tiff/tags.h"
#include "formats/values.h"

#include <tiffio.h>

/* One thread's view of the file (handle.c). It must not move while it is open. */
typedef struct TiffHandle {
    const Source *source;
    TIFF *tiff;
    int64_t at;
    unsigned char start[16]; /* the file's header as libtiff is shown it, while it opens a later page */
    int start_bytes;
} TiffHandle;

/* At the page with this directory, or with 0 at the first. Closing is safe in any state. */
bool tiff_open(TiffHandle *handle, const Source *source, int64_t directory, Error *error);
void tiff_close(TiffHandle *handle);
/* Forgets what the library has complained of in this thread, and returns that. */
Label tiff_take_complaint(void);
/* Sets the error to `why`, or else to the library's complaint. Returns false. */
bool tiff_fail(const Source *source, const char *why, Error *error);
/* A tag that libtiff may not know. Its count is 0 if it is missing or of another type. It lasts as long as the page. */
Numbers tiff_read_tag(TIFF *tiff, int tag, NumberType type);
const char *tiff_read_text(TIFF *tiff, int tag);

/* Pages (pages.c). */

/* What the pages of one array have in common. */
typedef struct PageKind {
    uint32_t rows, columns;
    uint16_t samples, bits, sample_format, photometric;
} PageKind;

typedef struct Page {
    PageKind kind;
    int64_t directory;
    int64_t values; /* where they lie, if they are plain and in one piece; otherwise 0 */
    bool tiled;
    bool planar;     /* each sample has a plane of its own */
    bool is_preview; /* a smaller copy of another, or a mask */
    bool has_gaps;   /* some strips or tiles were never written */
    bool deflated, reverses_bits;
    uint16_t predictor;   /* if it is deflated */
    Grid piece;           /* a strip or a tile */
    int64_t stored_bytes; /* of the largest piece */
} Page;

/* All of them, in the arena. Returns how many, or 0 on failure. */
int tiff_read_pages(TiffHandle *handle, Page **pages, Arena *arena);
int64_t tiff_samples_in_piece(const Page *page);
/* Of a strip or tile, with its values packed. */
int64_t tiff_row_bytes(const Page *page);
/* Refuses the current page if its values cannot be read, and otherwise gives their type once they are unpacked. */
bool tiff_check_kind(TIFF *tiff, const PageKind *kind, NumberType *type, Source *source, Error *error);

/* Arrays (series.c, ome.c). */

typedef struct Series {
    Axes axes;             /* those before a page's own */
    int64_t count;         /* of planes */
    const int *pages;      /* for each plane */
    bool follows_on;       /* only the first plane has a page, and the values of the others come after its own */
    Dimension row, column; /* only their spacing */
} Series;

/* Returns how many the pages make, in the arena, or 0 on failure. The handle is at the first page. */
int tiff_find_series(TIFF *tiff, const Page *pages, int page_count, Series **series, Source *source, Arena *arena);
/* The same by OME's XML. 0 if that does not describe these pages. */
int ome_find_series(const char *xml, int page_count, Series **series, Source *source, Arena *arena);

/* Decoding (decode.c, deflate.c). */

typedef struct TiffHeader {
    const Page *pages; /* one a plane, unless they follow on */
    bool follows_on, big_endian;
    bool has_bands; /* its samples are frames, and not channels */
    Decoder decoder;
    double gap; /* the stored value of what was never written */
} TiffHeader;

/* Tells the source of its blocks. */
void tiff_describe_blocks(const TiffHeader *header, int64_t page_count, Source *source);
extern const BlockDecoder TIFF_DECODER;
/* Gives the rows of a piece of the handle's page as libtiff would. `room` has tiff_inflate_room bytes. */
bool tiff_inflate(const TiffHandle *handle, const Page *page, uint32_t index, char *out, int64_t rows, char *room,
                  Error *error);
int64_t tiff_inflate_room(const Page *page);

#endif
