/* An HDF5 filter plug-in that inverts every bit. It declares the interface itself, so that it needs no headers. */
#include <stddef.h>

static size_t invert(unsigned flags, size_t count, const unsigned *values, size_t bytes, size_t *capacity, void **data)
{
    for (size_t i = 0; i < bytes; i++)
        ((unsigned char *)*data)[i] ^= 0xFF;
    return bytes;
}

static const struct {
    int version, id;
    unsigned encodes, decodes;
    const char *name;
    void *can_apply, *set_local;
    __typeof__(invert) *filter;
} CLASS = {1, 300, 1, 1, "invert", NULL, NULL, invert};

int H5PLget_plugin_type(void)
{
    return 0;
}

const void *H5PLget_plugin_info(void)
{
    return &CLASS;
}
