#include "formats/hdf5/signature.h"

#include "formats/file.h"

/* It may follow a user block of 512 bytes times a power of two. -1 if there is none. */
static int64_t find_signature(int fd)
{
    char magic[8];
    for (int64_t at = 0; file_read_at(fd, magic, sizeof magic, at) == 0; at = greatest(512, 2 * at))
        if (memcmp(magic, "\x89HDF\r\n\x1A\n", sizeof magic) == 0)
            return at;
    return -1;
}

bool hdf5_has_signature(int fd)
{
    return find_signature(fd) >= 0;
}

Holder hdf5_holder_of(int fd)
{
    enum { VERSION_AT = 8, FLAGS_AT = 11, FIRST_FLAGGED_VERSION = 3, FLAG_WRITING = 1, FLAG_SWMR = 4 };
    unsigned char head[FLAGS_AT + 1];
    int64_t at = find_signature(fd);
    if (at < 0 || file_read_at(fd, head, sizeof head, at) != 0 || head[VERSION_AT] < FIRST_FLAGGED_VERSION)
        return HOLDER_NONE;
    if (head[FLAGS_AT] & FLAG_SWMR)
        return HOLDER_SWMR;
    return head[FLAGS_AT] & FLAG_WRITING ? HOLDER_PLAIN : HOLDER_NONE;
}
