/* From a file's stored numbers to one of our types, without losing a bit unnoticed. */
#ifndef FORMATS_VALUES_H
#define FORMATS_VALUES_H

#include "formats/source.h"

enum { MAX_MISSING = 16 };

/* Stored values that are scaled, or that stand for a missing one. */
typedef struct Unpacking {
    bool applies, scales;
    double scale, offset, wrap; /* `wrap` is added to negative values that are marked _Unsigned */
    double missing[2 * MAX_MISSING + 1];
    int missing_count;
    double lowest, highest; /* of the valid values, as stored */
    uint64_t missing_word;  /* of 64-bit integers, if no double holds it; otherwise 0 */
} Unpacking;

#define NO_UNPACKING ((Unpacking){.scale = 1, .offset = -0.0, .lowest = -INFINITY, .highest = INFINITY})

typedef struct Decoder {
    NumberType stored; /* as it reaches the decoder; a float of 2 or 16 bytes is IEEE's */
    Type plain_type;   /* before unpacking */
    Unpacking unpacking;
} Decoder;

/* Chooses the type that holds such numbers, which becomes the source's, and notes a widening. */
Decoder decoder_of(NumberType stored, Source *source);
/* Makes the source's type a float one, in which this stored value becomes NaN. `name` is the format's word for it. */
void decoder_mark_missing(Decoder *decoder, Source *source, double missing, const char *name);
/* Whether values are stored in the source's type already, so that they are decoded where they lie. */
bool decoder_works_in_place(const Decoder *decoder, const Source *source);
/* How many times its own size a read takes besides, for the stored values. */
int64_t decoder_copies(const Decoder *decoder, const Source *source);
bool decoder_run(const Decoder *decoder, const Source *source, const void *stored, void *out, int64_t count,
                 int threads, Error *error);

#endif
