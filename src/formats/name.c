#include "formats/name.h"

#include "core/text.h"
#include "formats/file.h"

#include <strings.h>

static const char *dataset_normalise(const char *text, Arena *arena)
{
    char *dataset = arena_allocate(arena, strlen(text) + 2), *out = dataset;
    while (dataset && *text) {
        size_t length = strcspn(text, "/");
        if (length > 1 || (length == 1 && *text != '.')) {
            *out++ = '/';
            out = mempcpy(out, text, length);
        }
        text += length + (text[length] == '/');
    }
    return out == dataset ? NULL : dataset;
}

static bool ends_like_hdf5(const char *text, size_t length)
{
    static const char *const ENDINGS[] = {".h5", ".hdf5", ".mat", ".nc", ".nxs"};
    for (int i = 0; i < COUNT_OF(ENDINGS); i++) {
        size_t tail = strlen(ENDINGS[i]);
        if (length >= tail && strncasecmp(text + length - tail, ENDINGS[i], tail) == 0)
            return true;
    }
    return false;
}

ArrayName array_name_parse(const char *text, Arena *arena)
{
    /* Other colons, as in a time of day, belong to the path. */
    const char *colon = strchr(text, ':');
    while (colon && !ends_like_hdf5(text, (size_t)(colon - text)))
        colon = strchr(colon + 1, ':');
    if (!colon && format_by_ending(text) == FORMAT_UNKNOWN)
        colon = strstr(text, ":/");
    if (!colon)
        return (ArrayName){text, NULL};
    return (ArrayName){arena_text(arena, text, (size_t)(colon - text)), dataset_normalise(colon + 1, arena)};
}

const char *array_name_text(ArrayName name, Arena *arena)
{
    return name.dataset ? arena_format(arena, "%s:%s", name.path, name.dataset) : name.path;
}

Format format_by_ending(const char *path)
{
    if (text_ends_with(path, ".png"))
        return FORMAT_PNG;
    return text_ends_with(path, ".h5") || text_ends_with(path, ".hdf5") ? FORMAT_HDF5 : FORMAT_UNKNOWN;
}

/* `at` gets the place of the signature. HDF5's may follow a user block of 512 bytes times a power of two. */
static Format find_signature(int fd, int64_t *at)
{
    char magic[8];
    for (*at = 0; file_read(fd, magic, sizeof magic, *at) == 0; *at = greatest(512, 2 * *at)) {
        if (*at == 0 && memcmp(magic, "\x89PNG\r\n\x1A\n", sizeof magic) == 0)
            return FORMAT_PNG;
        if (memcmp(magic, "\x89HDF\r\n\x1A\n", sizeof magic) == 0)
            return FORMAT_HDF5;
    }
    return FORMAT_UNKNOWN;
}

Format format_by_content(int fd)
{
    return find_signature(fd, &(int64_t){0});
}

Writer hdf5_writer_of(int fd)
{
    enum { VERSION_AT = 8, FLAGS_AT = 11, FIRST_FLAGGED_VERSION = 3, FLAG_WRITING = 1, FLAG_SWMR = 4 };
    unsigned char head[FLAGS_AT + 1];
    int64_t at = 0;
    if (find_signature(fd, &at) != FORMAT_HDF5 || file_read(fd, head, sizeof head, at) != 0 ||
        head[VERSION_AT] < FIRST_FLAGGED_VERSION)
        return WRITER_NONE;
    if (head[FLAGS_AT] & FLAG_SWMR)
        return WRITER_SWMR;
    return head[FLAGS_AT] & FLAG_WRITING ? WRITER_PLAIN : WRITER_NONE;
}
