#include "formats/hdf5/filters.h"

#include "config.h"
#include "formats/hdf5/decoders.h"

#include <string.h>

/* From the HDF Group's register. */
enum {
    FILTER_BZIP2 = 307,
    FILTER_LZF = 32000,
    FILTER_BLOSC = 32001,
    FILTER_LZ4 = 32004,
    FILTER_BITSHUFFLE = 32008,
    FILTER_ZFP = 32013,
    FILTER_ZSTD = 32015
};

#define BUILD_AGAIN "build gpubatch with the packages liblz4-dev and libzstd-dev"

typedef struct KnownFilter {
    H5Z_filter_t id;
    const char *name, *cure;
} KnownFilter;

static const KnownFilter KNOWN[] = {
    {FILTER_BZIP2, "bzip2", "install the package hdf5-filter-plugin"},
    {FILTER_LZF, "lzf", "install the package bitshuffle"}, /* the one in hdf5-plugin-lzf does not load */
    {FILTER_BLOSC, "blosc", "install the package hdf5-filter-plugin-blosc-serial"},
    {FILTER_LZ4, "LZ4", BUILD_AGAIN},
    {FILTER_BITSHUFFLE, "bitshuffle", BUILD_AGAIN},
    {FILTER_ZFP, "zfp", "install the package hdf5-filter-plugin-zfp-serial"},
    {FILTER_ZSTD, "zstd", BUILD_AGAIN},
};

#ifdef HAVE_LZ4_ZSTD

/* Replaces the library's buffer with what it holds. Returns the new length, or 0. */
static size_t decode(const ChunkFilter *decoder, Encoded chunk, size_t *capacity, void **buffer)
{
    uint64_t bytes = decoder->measure(chunk);
    char *out = bytes > 0 && bytes <= UINT32_MAX ? H5allocate_memory(bytes, false) : NULL;
    bool good = out && decoder->decode(out, (int64_t)bytes, chunk);
    H5free_memory(good ? *buffer : out);
    if (!good)
        return 0;
    *buffer = out;
    return *capacity = bytes;
}

#define FILTER_FUNCTION(name, decoder)                                                                                 \
    static size_t name(unsigned flags, size_t count, const unsigned *values, size_t bytes, size_t *capacity,           \
                       void **buffer)                                                                                  \
    {                                                                                                                  \
        Encoded chunk = {*buffer, (int64_t)bytes, values, count};                                                      \
        return flags & H5Z_FLAG_REVERSE ? decode(&(decoder), chunk, capacity, buffer) : 0;                             \
    }

FILTER_FUNCTION(filter_lz4, LZ4_DECODER)
FILTER_FUNCTION(filter_bitshuffle, BITSHUFFLE_DECODER)
FILTER_FUNCTION(filter_zstd, ZSTD_DECODER)

#endif

void hdf5_register_filters(void)
{
#ifdef HAVE_LZ4_ZSTD
    static const H5Z_class2_t OWN[] = {
        {H5Z_CLASS_T_VERS, FILTER_LZ4, .decoder_present = 1, .name = "LZ4", .filter = filter_lz4},
        {H5Z_CLASS_T_VERS, FILTER_BITSHUFFLE, .decoder_present = 1, .name = "bitshuffle", .filter = filter_bitshuffle},
        {H5Z_CLASS_T_VERS, FILTER_ZSTD, .decoder_present = 1, .name = "zstd", .filter = filter_zstd},
    };
    for (int i = 0; i < COUNT_OF(OWN); i++)
        H5Zregister(&OWN[i]);
#endif
}

static bool refuse(KnownFilter filter, const char *dataset, Error *error)
{
    for (int i = 0; i < COUNT_OF(KNOWN); i++)
        if (KNOWN[i].id == filter.id)
            filter = KNOWN[i];
    return error_set(error, STATUS_FAILED,
                     "%s needs the HDF5 filter %s%s(%d), which is not installed; %s%sset HDF5_PLUGIN_PATH to a folder "
                     "that holds its plug-in, or save the data again with gzip",
                     dataset, filter.name, *filter.name ? " " : "", filter.id, filter.cure, *filter.cure ? ", " : "");
}

bool hdf5_check_filters(hid_t creation, const char *name, Error *error)
{
    for (int i = 0; i < H5Pget_nfilters(creation); i++) {
        char stored_name[64] = "";
        H5Z_filter_t id =
            H5Pget_filter2(creation, i, &(unsigned){0}, &(size_t){0}, NULL, sizeof stored_name, stored_name, NULL);
        stored_name[strcspn(stored_name, ";")] = '\0'; /* an address often follows */
        if (H5Zfilter_avail(id) <= 0)
            return refuse((KnownFilter){id, stored_name, ""}, name, error);
    }
    return true;
}
