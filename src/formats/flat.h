/* Reading numbers that lie in a file as they are, at a fixed distance along each dimension. */
#ifndef FORMATS_FLAT_H
#define FORMATS_FLAT_H

#include "formats/box.h"
#include "formats/values.h"

typedef struct Flat {
    int64_t offset;
    Axes axes;                 /* of what it holds, which may be a part of the source */
    int order[MAX_AXES];       /* which of those is the file's first dimension, its second, and so on */
    int64_t strides[MAX_AXES]; /* in bytes, in the file's order */
    bool big_endian;
    Decoder decoder;
} Flat;

/* Sets the strides of values without gaps, in the flat's order. */
void flat_close_up(Flat *flat);
/* The same in the order of the axes. */
void flat_in_order(Flat *flat);
/* Refuses a file that is too short, and tells the source what reading takes. */
bool flat_admit(const Flat *flat, Source *source, Error *error);
/* `to` is dense, and numbered as the flat is. Thread-safe. */
bool flat_read(const Flat *flat, const Source *source, const View *to, int threads, Error *error);

/* For a reader whose source's header is one Flat. `probe` fills it in the first time. */
bool flat_source_open(Source *source, bool (*probe)(Flat *flat, Source *source, Error *error), Error *error);
bool flat_source_read(Source *source, const View *to, int threads, Error *error);

#endif
