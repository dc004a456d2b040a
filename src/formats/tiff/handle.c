/* libtiff on a descriptor that threads share, and with its complaints kept for our messages. */
#include "formats/tiff/input.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

static _Thread_local Label complaint;

PRINTF_LIKE(2, 0)
static void on_error(const char *module, const char *format, va_list arguments)
{
    (void)module;
    if (!*complaint.text)
        vsnprintf(complaint.text, sizeof complaint.text, format, arguments);
}

/* Most are about tags. Those of a decompressor mean that it has made up pixels, as does a guessed size. */
PRINTF_LIKE(2, 0)
static void on_warning(const char *module, const char *format, va_list arguments)
{
    bool of_pixels = module && (strcmp(module, "JPEGLib") == 0 || strstr(module, "Decode"));
    if (of_pixels && !strstr(format, "Old-style") && !strstr(format, "progressive") && !strstr(format, "exceeds"))
        on_error(module, format, arguments);
}

static void catch_complaints(void)
{
    TIFFSetErrorHandler(on_error);
    TIFFSetWarningHandler(on_warning);
}

Label tiff_take_complaint(void)
{
    Label taken = complaint;
    complaint = (Label){""};
    return taken;
}

bool tiff_fail(const Source *source, const char *why, Error *error)
{
    Label reason = tiff_take_complaint();
    return error_set(error, STATUS_FAILED, "%s is a damaged TIFF: %s", source->label,
                     why            ? why
                     : *reason.text ? reason.text
                                    : "libtiff cannot read it");
}

static toff_t size_of(thandle_t data)
{
    return ((const TiffHandle *)data)->source->files.own.file->seen.st_size;
}

static tmsize_t read_bytes(thandle_t data, void *out, tmsize_t bytes)
{
    TiffHandle *handle = data;
    bytes = handle->at < 0 ? 0 : clamp((int64_t)size_of(data) - handle->at, 0, bytes);
    if (file_read_at(handle->source->fd, out, bytes, handle->at) != 0)
        return -1;
    if (bytes > 0 && handle->at < handle->start_bytes)
        memcpy(out, handle->start + handle->at, least(bytes, handle->start_bytes - handle->at));
    handle->at += bytes;
    return bytes;
}

static tmsize_t write_nothing(thandle_t data, void *from, tmsize_t bytes)
{
    (void)data, (void)from, (void)bytes;
    return -1;
}

static toff_t seek(thandle_t data, toff_t offset, int whence)
{
    TiffHandle *handle = data;
    toff_t from = whence == SEEK_END ? size_of(data) : (toff_t)handle->at;
    return handle->at = (int64_t)(offset + (whence == SEEK_SET ? 0 : from));
}

static int close_nothing(thandle_t data)
{
    (void)data;
    return 0;
}

/* Asked to turn to a page, libtiff first walks all the others. So it is shown a header that names this one first. */
static bool put_first(TiffHandle *handle, int64_t directory)
{
    unsigned char *start = handle->start;
    if (file_read_at(handle->source->fd, start, sizeof handle->start, 0) != 0)
        return false;
    bool big_endian = start[0] == 'M';
    int size = start[2 + big_endian] == TIFF_VERSION_BIG ? 8 : 4; /* of the offset, and of what comes before it */
    for (int i = 0; i < size; i++)
        start[big_endian ? 2 * size - 1 - i : size + i] = (unsigned char)(directory >> 8 * i);
    handle->start_bytes = 2 * size;
    return true;
}

bool tiff_open(TiffHandle *handle, const Source *source, int64_t directory, Error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, catch_complaints);
    tiff_take_complaint();
    *handle = (TiffHandle){source};
    if (directory && !put_first(handle, directory))
        return tiff_fail(source, "its header cannot be read", error);
    /* Not mapped, and with strips as the file has them. */
    handle->tiff =
        TIFFClientOpen("file", "rmc", handle, read_bytes, write_nothing, seek, close_nothing, size_of, NULL, NULL);
    handle->start_bytes = 0;
    return handle->tiff || tiff_fail(source, NULL, error);
}

void tiff_close(TiffHandle *handle)
{
    if (handle->tiff)
        TIFFClose(handle->tiff);
    handle->tiff = NULL;
}

Numbers tiff_read_tag(TIFF *tiff, int tag, NumberType type)
{
    const TIFFField *field = TIFFFindField(tiff, tag, TIFF_ANY);
    TIFFDataType number = type.kind == NUMBER_FLOAT ? TIFF_DOUBLE : TIFF_SHORT;
    bool is_text = type.kind == NUMBER_TEXT;
    Numbers found = {type, 0, ""};
    if (!field || TIFFFieldDataType(field) != (is_text ? TIFF_ASCII : number))
        return found;
    uint32_t count = 0;
    uint16_t short_count = 0;
    const char *data = NULL;
    if (!TIFFFieldPassCount(field))
        return is_text && TIFFGetField(tiff, tag, &data) && data ? numbers_of_text(data) : found;
    if (TIFFFieldReadCount(field) == TIFF_VARIABLE2)
        TIFFGetField(tiff, tag, &count, &data);
    else if (TIFFGetField(tiff, tag, &short_count, &data))
        count = short_count;
    if (!data || (is_text && !memchr(data, 0, count)))
        return found;
    return is_text ? numbers_of_text(data) : (Numbers){type, count, data};
}

const char *tiff_read_text(TIFF *tiff, int tag)
{
    return tiff_read_tag(tiff, tag, (NumberType){NUMBER_TEXT, 1}).data;
}
