/* PNG input, with sample values left alone. libpng reads the header, and the rows unless they come in one piece. */
#include "formats/png/chunks.h"
#include "formats/png/whole.h"

#include <inttypes.h>
#include <png.h>
#include <stdlib.h>
#include <unistd.h>

enum { BEST_DEFLATE_RATIO = 1040 };

static const png_byte COLOUR_CHUNKS[] = "gAMA\0cHRM\0sRGB\0iCCP\0cICP";

typedef struct PngInput {
    Source *source;
    Error *error; /* of the call in progress */
    png_structp png;
    png_infop header;
    int64_t offset;

    int palette_size; /* 0 unless samples are indices */
    unsigned char palette[256][4];

    int passes;
    size_t stored_row_bytes;
    unsigned char *stored; /* one row as libpng gives it, or all rows of an interlaced file */
    unsigned char *whole;  /* or else all rows, inflated without libpng */
    int64_t next_row;
} PngInput;

static void on_error(png_structp png, png_const_charp message)
{
    PngInput *input = png_get_error_ptr(png);
    error_set(input->error, STATUS_FAILED, "%s is a damaged PNG: %s", input->source->label, message);
    png_longjmp(png, 1);
}

/* libpng only warns of a wrong checksum at the end of the pixels, and of transparency that it drops. */
static void on_warning(png_structp png, png_const_charp message)
{
    if (strstr(message, "incorrect data check") || strstr(message, "ADLER32") || strncmp(message, "tRNS: ", 6) == 0)
        if (!strstr(message, "with alpha channel"))
            on_error(png, message);
}

static void on_read(png_structp png, png_bytep data, size_t bytes)
{
    PngInput *input = png_get_io_ptr(png);
    if (file_read_at(input->source->fd, data, (int64_t)bytes, input->offset) != 0)
        png_error(png, "the file is truncated");
    input->offset += (int64_t)bytes;
}

/* Indices are looked up here, since libpng shows one that is out of range as black. Returns the channel count. */
static int read_palette(PngInput *input)
{
    png_colorp colours = NULL;
    png_bytep alphas = NULL;
    int alpha_count = 0;
    if (!png_get_PLTE(input->png, input->header, &colours, &input->palette_size) || input->palette_size < 1)
        png_error(input->png, "it has no palette");
    png_get_tRNS(input->png, input->header, &alphas, &alpha_count, NULL);
    for (int i = 0; i < input->palette_size; i++) {
        unsigned char *entry = input->palette[i];
        entry[0] = colours[i].red;
        entry[1] = colours[i].green;
        entry[2] = colours[i].blue;
        entry[3] = i < alpha_count ? alphas[i] : 255;
    }
    return alpha_count ? 4 : 3;
}

static PictureOrigin *read_origin(const PngInput *input, const ArrayInfo *info)
{
    png_unknown_chunkp chunks = NULL;
    int count = png_get_unknown_chunks(input->png, input->header, &chunks);
    size_t bytes = 0;
    for (int i = 0; i < count; i++)
        bytes += chunks[i].size + PNG_FRAME_BYTES;
    PictureOrigin *origin = arena_allocate(input->source->arena, sizeof *origin + bytes);
    if (!origin)
        png_error(input->png, "out of memory");
    unsigned char *out = (unsigned char *)(origin + 1);
    *origin = (PictureOrigin){.type = info->type, .colour = info->channels >= 3, .chunks = out, .chunk_bytes = bytes};
    for (int i = 0; i < count; i++) {
        if (chunks[i].size)
            memcpy(out + 8, chunks[i].data, chunks[i].size);
        out += png_seal_chunk(out, (const char *)chunks[i].name, (int64_t)chunks[i].size);
    }
    return origin;
}

static void read_header(PngInput *input)
{
    Source *source = input->source;
    png_structp png = input->png;
    png_set_read_fn(png, input, on_read);
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    png_set_crc_action(png, PNG_CRC_ERROR_QUIT, PNG_CRC_ERROR_QUIT);
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_ALWAYS, COLOUR_CHUNKS, sizeof COLOUR_CHUNKS / 5);
    png_read_info(png, input->header);

    int depth = png_get_bit_depth(png, input->header);
    ArrayInfo info = {.type = depth == 16 ? TYPE_UINT16 : TYPE_UINT8,
                      .frames = 1,
                      .rows = png_get_image_height(png, input->header),
                      .columns = png_get_image_width(png, input->header)};
    if ((double)info.rows * (double)png_get_rowbytes(png, input->header) >
        (double)source->files.own.file->seen.st_size * BEST_DEFLATE_RATIO)
        png_error(png, arena_format(source->arena, "it is too short to hold %" PRId64 " x %" PRId64 " pixels",
                                    info.rows, info.columns));

    bool indexed = png_get_color_type(png, input->header) == PNG_COLOR_TYPE_PALETTE;
    bool plain = !indexed && depth >= 8 && !png_get_valid(png, input->header, PNG_INFO_tRNS);
    if (indexed) {
        source_note(source, "palette indices are read as colours");
        png_set_packing(png);
    } else {
        if (depth < 8)
            source_note(source, "%d-bit grey is widened to span 0 to 255", depth);
        png_set_expand(png);
    }
    if (depth == 16 && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__)
        png_set_swap(png);
    input->passes = png_set_interlace_handling(png);
    png_read_update_info(png, input->header);
    input->stored_row_bytes = png_get_rowbytes(png, input->header);

    info.channels = indexed ? read_palette(input) : png_get_channels(png, input->header);
    info.alpha = info.channels % 2 == 0;
    info.layout = layout_with(false, info.channels > 1);
    info.picture = read_origin(input, &info);
    source->info = info;
    source->fixed_bytes = (int64_t)input->stored_row_bytes * (input->passes > 1 ? info.rows + 2 : 3);
    source->whole_bytes = plain && input->passes == 1 ? png_whole_bytes(source, (int64_t)input->stored_row_bytes) : 0;
}

static bool png_input_open(Source *source, Error *error)
{
    PngInput *input = host_allocate(sizeof *input, error);
    if (!input)
        return false;
    *input = (PngInput){.source = source, .error = error};
    source->state = input;
    input->png = png_create_read_struct(PNG_LIBPNG_VER_STRING, input, on_error, on_warning);
    input->header = input->png ? png_create_info_struct(input->png) : NULL;
    if (!input->header)
        return error_set(error, STATUS_FAILED, "libpng could not start");
    if (setjmp(png_jmpbuf(input->png)))
        return false;
    read_header(input);
    return true;
}

static const unsigned char *unfilter_row(PngInput *input, int64_t row)
{
    const ArrayInfo *info = &input->source->info;
    int64_t bytes = (int64_t)input->stored_row_bytes;
    const unsigned char *samples = png_whole_row(input->whole, row, bytes);
    bool swaps = info->type == TYPE_UINT16 && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__;
    if (row == input->next_row) {
        png_whole_unfilter(input->whole, input->next_row++, bytes, (int)array_pixel_bytes(info));
        if (swaps)
            swab(samples, input->stored, bytes);
    }
    return swaps ? input->stored : samples;
}

/* Rows are asked for in order, a wide one perhaps in several parts. */
static const unsigned char *decode_row(PngInput *input, int64_t row)
{
    if (input->whole)
        return unfilter_row(input, row);
    int64_t rows = input->source->info.rows;
    bool interlaced = input->passes > 1;
    if (row >= input->next_row) {
        if (interlaced)
            for (int64_t i = 0; i < input->passes * rows; i++)
                png_read_row(input->png, input->stored + i % rows * input->stored_row_bytes, NULL);
        else
            png_read_row(input->png, input->stored, NULL);
        input->next_row = interlaced ? rows : input->next_row + 1;
        if (input->next_row == rows)
            png_read_end(input->png, NULL);
    }
    return input->stored + (interlaced ? row * input->stored_row_bytes : 0);
}

static void read_rows(PngInput *input, const View *to)
{
    for (int64_t row = 0; row < to->rect.rows; row++) {
        const unsigned char *stored = decode_row(input, to->rect.row + row);
        char *out = view_row(to, 0, row);
        if (input->palette_size == 0) {
            memcpy(out, stored + to->rect.column * to->channels * type_size(to->type), view_row_bytes(to));
            continue;
        }
        for (int64_t x = 0; x < to->rect.columns; x++) {
            int index = stored[to->rect.column + x];
            if (index >= input->palette_size)
                png_error(input->png, "a pixel's index lies beyond the palette");
            memcpy(out + x * to->channels, input->palette[index], to->channels);
        }
    }
}

static bool png_input_read(Source *source, const View *to, int threads, Error *error)
{
    (void)threads;
    PngInput *input = source->state;
    input->error = error;
    if (!input->stored) {
        input->whole = source->reads_whole ? png_whole_inflate(source, (int64_t)input->stored_row_bytes) : NULL;
        input->stored =
            host_allocate((int64_t)input->stored_row_bytes * (input->passes > 1 ? source->info.rows : 1), error);
    }
    if (!input->stored)
        return false;
    if (setjmp(png_jmpbuf(input->png)))
        return false;
    read_rows(input, to);
    return true;
}

static void png_input_close(Source *source)
{
    PngInput *input = source->state;
    png_destroy_read_struct(&input->png, &input->header, NULL);
    free(input->whole);
    free(input->stored);
    free(input);
}

const Reader PNG_READER = {
    .open = png_input_open, .read = png_input_read, .close = png_input_close, .sequential = true};
