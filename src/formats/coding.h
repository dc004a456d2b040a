/* How a number's bytes lie in a file. */
#ifndef FORMATS_CODING_H
#define FORMATS_CODING_H

#include "core/shared.h"

typedef enum Coding {
    CODING_NATIVE,
    CODING_LITTLE_ENDIAN,
    CODING_BIG_ENDIAN,
    CODING_BIG_ENDIAN_OFFSET, /* uint16 less 32768, as FITS keeps it */
} Coding;

#define NATIVE_IS_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

/* For numbers of `size` bytes each. `to` may be `from`. */
void coding_apply(Coding coding, void *to, const void *from, int64_t bytes, int64_t size);
void coding_undo(Coding coding, void *data, int64_t bytes, int64_t size);

#endif
