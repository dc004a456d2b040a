/*
 * A PNG that is inflated in one piece must give what libpng's rows give, or fail as they do. Checksums would turn
 * nearly every input away, so they are put right first, and an input may also be rows that are still to be deflated.
 */
#include "fuzz.h"

#include "formats/png/chunks.h"
#include "formats/source.h"

#include <sys/mman.h>
#include <unistd.h>

enum { SIGNATURE_BYTES = 8, HEADER_BYTES = 13, LARGEST_IMAGE = 1 << 20 };

static const unsigned char SIGNATURE[SIGNATURE_BYTES] = {0x89, 'P', 'N', 'G', '\r', '\n', 0x1A, '\n'};

static int64_t mend_checksums(unsigned char *file, const uint8_t *data, int64_t size)
{
    memcpy(file, data, size);
    for (int64_t at = SIGNATURE_BYTES; at + PNG_FRAME_BYTES <= size;) {
        char name[4];
        int64_t length = png_number_at(file + at);
        if (length > size - at - PNG_FRAME_BYTES)
            break;
        at += png_seal_chunk(file + at, memcpy(name, file + at + 4, sizeof name), length);
    }
    return size;
}

/* The first byte gives the kind of pixel and the width. The rest is rows, each behind the number of its filter. */
static int64_t wrap_rows(unsigned char *file, const uint8_t *data, int64_t size)
{
    static const unsigned char COLOUR_TYPES[] = {0, 4, 2, 6};
    int channels = 1 + data[0] % 4, sample = 1 + data[0] / 4 % 2, columns = 1 + data[0] / 8;
    int64_t line = 1 + columns * channels * sample, rows = (size - 1) / line;
    unsigned char *out = mempcpy(file, SIGNATURE, SIGNATURE_BYTES), *lines = malloc(size);
    REQUIRE(lines);
    memcpy(lines, data + 1, size - 1);
    for (int64_t row = 0; row < rows; row++) /* a few stay wrong */
        lines[row * line] = lines[row * line] < 250 ? lines[row * line] % (ROW_PAETH + 1) : ROW_PAETH + 1;
    memcpy(out + 8, (unsigned char[HEADER_BYTES]){[8] = 8 * sample, COLOUR_TYPES[channels - 1]}, HEADER_BYTES);
    png_put_number(out + 8, columns);
    png_put_number(out + 12, rows);
    out += png_seal_chunk(out, "IHDR", HEADER_BYTES);
    out += png_seal_chunk(out, "IDAT", chunk_deflate((char *)out + 8, (char *)lines, rows * line, 1));
    out += png_seal_chunk(out, "IEND", 0);
    free(lines);
    return out - file;
}

extern const Reader PNG_READER;

/* The pixels, which the caller frees, or NULL if the file is refused. */
static char *read_pixels(int fd, int64_t size, bool whole, int64_t *bytes)
{
    Error error = {0};
    Arena arena = {.error = &error};
    SourceFile file = {.seen.st_size = size};
    Source source = {.arena = &arena, .label = "fuzzed", .files.own.file = &file, .fd = fd};
    char *pixels = NULL;
    if (PNG_READER.open(&source, &error) && (*bytes = array_bytes(&source.info)) <= LARGEST_IMAGE) {
        source.reads_whole = whole && source.whole_bytes > 0;
        pixels = host_allocate(*bytes, &error);
        View view = view_dense(pixels, source.info.type, source.info.channels, array_rect(&source.info));
        REQUIRE(pixels && PNG_READER.read(&source, &view, 1, &error) == error_ok(&error));
    }
    PNG_READER.close(&source);
    arena_release(&arena);
    if (error_ok(&error))
        return pixels;
    free(pixels);
    return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    unsigned char *file = malloc(chunk_deflate_capacity((int64_t)size) + 128);
    int fd = memfd_create("png", 0);
    REQUIRE(file && fd >= 0);
    bool is_file = size >= SIGNATURE_BYTES && memcmp(data, SIGNATURE, SIGNATURE_BYTES) == 0;
    int64_t length = (is_file ? mend_checksums : wrap_rows)(file, data, (int64_t)size), bytes = 0;
    REQUIRE(file_write_at(fd, file, length, 0) == 0);
    char *by_rows = read_pixels(fd, length, false, &bytes), *at_once = read_pixels(fd, length, true, &bytes);
    REQUIRE(!by_rows == !at_once);
    REQUIRE(!by_rows || memcmp(by_rows, at_once, bytes) == 0);
    free(at_once);
    free(by_rows);
    close(fd);
    free(file);
    return 0;
}
