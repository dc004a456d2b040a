#include "formats/format.h"

#include "config.h"
#include "formats/hdf5/signature.h"

#include <strings.h>

extern const Reader HDF5_READER, CLASSIC_READER, NPY_READER, TIFF_READER, FITS_READER, PNG_READER, JPEG_READER;
extern const Writer HDF5_WRITER, NETCDF_WRITER, NPY_WRITER, TIFF_WRITER, FITS_WRITER, PNG_WRITER, JPEG_WRITER;

#define BYTES(text)                                                                                                    \
    {                                                                                                                  \
        text, sizeof(text) - 1                                                                                         \
    }

const Format FORMATS[] = {
    {.name = "PNG",
     .endings = {".png"},
     .output_endings = 1,
     .signatures = {BYTES("\x89PNG\r\n\x1A\n")},
     .reader = &PNG_READER,
     .writer = &PNG_WRITER},
    /* Its signature may follow a user block that holds anything, such as a picture. */
    {.name = "HDF5",
     .endings = {".h5", ".hdf5", ".mat", ".nxs"},
     .output_endings = 2,
     .has_names = true,
     .recognises = hdf5_has_signature,
     .reader = &HDF5_READER,
     .writer = &HDF5_WRITER},
    /* A netCDF-4 file is HDF5, and is read as that. */
    {.name = "netCDF",
     .endings = {".nc", ".nc4", ".cdf"},
     .output_endings = 1,
     .has_names = true,
     .signatures = {BYTES("CDF\1"), BYTES("CDF\2"), BYTES("CDF\5")},
     .reader = &CLASSIC_READER,
#ifdef HAVE_HDF5_HL
     .writer = &NETCDF_WRITER,
#endif
     .package = "libhdf5-dev, with its high-level library,"},
    {.name = "NPY",
     .endings = {".npy"},
     .output_endings = 1,
     .signatures = {BYTES("\x93NUMPY")},
     .reader = &NPY_READER,
     .writer = &NPY_WRITER},
    {.name = "TIFF",
     .endings = {".tif", ".tiff"},
     .output_endings = 2,
     .has_names = true,
     .signatures = {BYTES("II*\0"), BYTES("MM\0*"), BYTES("II+\0"), BYTES("MM\0+")},
#ifdef HAVE_TIFF
     .reader = &TIFF_READER,
#endif
     .writer = &TIFF_WRITER,
     .package = "libtiff-dev and libexpat1-dev"},
    {.name = "FITS",
     .endings = {".fits", ".fit", ".fts", ".fz"},
     .output_endings = 1,
     .has_names = true,
     .signatures = {BYTES("SIMPLE  =")},
#ifdef HAVE_CFITSIO
     .reader = &FITS_READER,
#endif
     .writer = &FITS_WRITER,
     .package = "libcfitsio-dev"},
    {.name = "JPEG",
     .endings = {".jpg", ".jpeg"},
     .output_endings = 2,
     .signatures = {BYTES("\xFF\xD8\xFF")},
#ifdef HAVE_JPEG
     .reader = &JPEG_READER,
     .writer = &JPEG_WRITER,
#endif
     .package = "libjpeg-dev"},
    {0},
};

static bool starts_with(int fd, const char *bytes, int length)
{
    char head[16];
    return length > 0 && file_read_at(fd, head, length, 0) == 0 && memcmp(head, bytes, length) == 0;
}

const Format *format_by_content(int fd)
{
    for (const Format *format = FORMATS; format->name; format++) {
        bool found = format->recognises && format->recognises(fd);
        for (int i = 0; i < COUNT_OF(format->signatures) && !found; i++)
            found = starts_with(fd, format->signatures[i].bytes, format->signatures[i].length);
        if (found)
            return format;
    }
    return NULL;
}

static const Format *find_ending(const char *text, size_t length, bool of_output)
{
    for (const Format *format = FORMATS; format->name; format++)
        for (int i = 0; i < (of_output ? format->output_endings : MAX_ENDINGS) && format->endings[i]; i++) {
            size_t tail = strlen(format->endings[i]);
            if (length >= tail && strncasecmp(text + length - tail, format->endings[i], tail) == 0)
                return format;
        }
    return NULL;
}

const Format *format_of_output(const char *path)
{
    return find_ending(path, strlen(path), true);
}

const Format *format_by_ending(const char *text, size_t length)
{
    return find_ending(text, length, false);
}

Label format_list_endings(void)
{
    Label label = {""};
    for (const Format *format = FORMATS; format->name; format++)
        for (int i = 0; i < format->output_endings; i++) {
            bool last = !format[1].name && i + 1 == format->output_endings;
            text_append(label.text, sizeof label.text, "%s%s",
                        last          ? " or "
                        : *label.text ? ", "
                                      : "",
                        format->endings[i]);
        }
    return label;
}

void format_refuse_unknown(int fd, const char *path, int64_t size, Error *error)
{
    static const struct {
        const char *signature, *what;
    } KIN[] = {
        {"MATLAB", "an older MATLAB file; save it again with -v7.3"},
        {"\x1F\x8B", "compressed with gzip; unpack it with gunzip"},
        {"PK\3\4", "a zip archive, as .npz files are; unpack it with unzip"},
        {"\x0E\3\x13\1", "HDF4; convert it with h4toh5"},
    };
    for (int i = 0; i < COUNT_OF(KIN); i++)
        if (starts_with(fd, KIN[i].signature, (int)strlen(KIN[i].signature)))
            error_set(error, STATUS_FAILED, "%s is %s", path, KIN[i].what);
    Label names = {""};
    for (const Format *format = FORMATS; format->name; format++)
        text_append(names.text, sizeof names.text, "%s%s",
                    format == FORMATS ? ""
                    : format[1].name  ? ", "
                                      : " or ",
                    format->name);
    error_set(error, STATUS_FAILED, "%s is %s%s", path, size ? "not " : "empty", size ? names.text : "");
}

bool format_refuse_unbuilt(const Format *format, const char *path, Error *error)
{
    return error_set(
        error, STATUS_REFUSED,
        "%s is %s, and this gpubatch was built without the library for that; install %s and build it again", path,
        format->name, format->package);
}
