/* The strips and tiles that have to be decoded. */
#include "formats/box.h"
#include "formats/coding.h"
#include "formats/tiff/input.h"

#include <stdlib.h>

enum { LEAST_BLOCK_BYTES = 128 * KIB, CODEC_BYTES = 256 * KIB };

typedef struct Room {
    char *data;
    int64_t bytes;
} Room;

typedef struct Worker {
    TiffHandle handle;
    char *stored;
    Room piece, deflated;
} Worker;

/* Once its values are unpacked. */
static int64_t piece_bytes(const TiffHeader *header, const Page *page)
{
    return page->piece.rows * page->piece.columns * tiff_samples_in_piece(page) * header->decoder.stored.size;
}

void tiff_describe_blocks(const TiffHeader *header, int64_t page_count, Source *source)
{
    const Page *first = header->pages;
    int64_t worker_bytes = 0;
    for (const Page *page = first; page < first + page_count; page++) {
        /* Strips that are like the first page's are decoded in their place in the block. */
        bool in_place =
            !page->tiled && !first->tiled && page->piece.rows == first->piece.rows && page->planar == header->has_bands;
        int64_t coded = page->deflated ? tiff_inflate_room(page) : page->stored_bytes;
        worker_bytes = greatest(worker_bytes, (in_place ? 0 : piece_bytes(header, page)) + coded);
    }
    Grid block = first->piece;
    block.frames = header->has_bands ? tiff_samples_in_piece(first) : 1;
    Rect frame = rect_with_frames(array_rect(&source->info), 0, block.frames);
    block = grid_grow(block, frame, divide_up(LEAST_BLOCK_BYTES, piece_bytes(header, first)));
    int64_t pixels = block.frames * least(block.rows, frame.rows) * least(block.columns, frame.columns);
    int64_t converted = decoder_copies(&header->decoder, source) * pixels * array_pixel_bytes(&source->info);
    blocks_describe(source, block, worker_bytes + converted + CODEC_BYTES);
}

static bool turn_to(Worker *worker, const Source *source, const Page *page, Error *error)
{
    if (worker->handle.tiff && (int64_t)TIFFCurrentDirOffset(worker->handle.tiff) == page->directory)
        return true;
    tiff_close(&worker->handle);
    if (!tiff_open(&worker->handle, source, page->directory, error))
        return false;
    TIFF *tiff = worker->handle.tiff;
    uint16_t compression = 0;
    if (TIFFGetField(tiff, TIFFTAG_COMPRESSION, &compression) && compression == COMPRESSION_JPEG &&
        page->kind.photometric == PHOTOMETRIC_YCBCR)
        TIFFSetField(tiff, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
    return true;
}

/* NULL on failure. */
static char *room_for(Room *room, int64_t bytes, Error *error)
{
    if (bytes > room->bytes) {
        free(room->data);
        room->data = host_allocate(bytes, error);
        room->bytes = room->data ? bytes : 0;
    }
    return room->data;
}

/* In place, and so from the end. Each row starts on a byte, and has its highest bits first. */
static void unpack_bits(char *data, int64_t rows, int64_t samples, int bits)
{
    int64_t row_bytes = divide_up(samples * bits, 8);
    for (int64_t i = rows * samples - 1; i >= 0; i--) {
        const unsigned char *row = (const unsigned char *)data + i / samples * row_bytes;
        int64_t first = i % samples * bits, end = first + bits;
        uint32_t word = 0;
        for (int64_t byte = first / 8; byte < divide_up(end, 8); byte++)
            word = word << 8 | row[byte];
        element_store(data, bits > 8 ? TYPE_UINT16 : TYPE_UINT8, i, word >> (-end & 7) & ((1U << bits) - 1));
    }
}

static void fill_gap(const TiffHeader *header, char *out, int64_t count)
{
    NumberType type = header->decoder.stored;
    int64_t integer = header->gap >= INT32_MIN && header->gap <= UINT32_MAX ? (int64_t)header->gap : 0;
    for (int64_t i = 0; i < count; i++)
        if (type.kind == NUMBER_FLOAT && type.size > 2)
            element_store(out, header->decoder.plain_type, i, header->gap);
        else
            memcpy(out + i * type.size, (char *)&integer + (NATIVE_IS_BIG_ENDIAN ? 8 - type.size : 0), type.size);
}

static bool decode_piece(Worker *worker, const Page *page, uint32_t index, char *out, int64_t rows, Error *error)
{
    tiff_take_complaint();
    if (page->deflated) {
        char *room = room_for(&worker->deflated, tiff_inflate_room(page), error);
        return room && tiff_inflate(&worker->handle, page, index, out, rows, room, error);
    }
    int64_t bytes = rows * tiff_row_bytes(page);
    int64_t got = (page->tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip)(worker->handle.tiff, index, out, bytes);
    Label complaint = tiff_take_complaint();
    return (got == bytes && !*complaint.text) ||
           tiff_fail(worker->handle.source, *complaint.text ? complaint.text : "a strip or tile does not decode",
                     error);
}

/* `place` is the strip or tile, without what overhangs. Its rows are as long as the page's pieces. */
static bool read_piece(Worker *worker, const Source *source, const Page *page, Rect place, int sample, char *out,
                       Error *error)
{
    TIFF *tiff = worker->handle.tiff;
    bool tiled = page->tiled;
    uint32_t index =
        tiled ? TIFFComputeTile(tiff, place.column, place.row, 0, sample) : TIFFComputeStrip(tiff, place.row, sample);
    int64_t samples = page->piece.columns * tiff_samples_in_piece(page), rows = tiled ? page->piece.rows : place.rows;
    if (TIFFGetStrileByteCount(tiff, index) == 0) {
        fill_gap(source->header, out, rows * samples);
        return true;
    }
    if (!decode_piece(worker, page, index, out, rows, error))
        return false;
    if (page->kind.bits % 8 != 0)
        unpack_bits(out, rows, samples, page->kind.bits);
    return true;
}

/* `out` has the block's stored values. The page's samples from `first` on are its channels, or its frames. */
static bool read_samples(Worker *worker, const Source *source, const Page *page, const View *block, int first,
                         char *out, Error *error)
{
    const TiffHeader *header = source->header;
    Rect wanted = rect_with_frames(block->rect, 0, 1), whole = rect_with_frames(array_rect(&source->info), 0, 1);
    int64_t size = header->decoder.stored.size, count = block->rect.frames * block->channels,
            inner = tiff_samples_in_piece(page);
    int64_t to_pixel = block->channels * size, to_sample = header->has_bands ? rect_pixels(wanted) * size : size;
    const int64_t to_strides[MAX_AXES] = {wanted.columns * to_pixel, to_pixel, to_sample};
    const int64_t from_strides[MAX_AXES] = {page->piece.columns * inner * size, inner * size, size};
    Rect under = rect_with_rows(wanted, wanted.row - wanted.row % page->piece.rows, wanted.row + wanted.rows);
    under =
        rect_with_columns(under, wanted.column - wanted.column % page->piece.columns, wanted.column + wanted.columns);
    for (int sample = 0; sample < (page->planar ? count : 1); sample++)
        for (int64_t i = 0; i < grid_count(page->piece, under); i++) {
            Rect place = grid_piece(page->piece, under, i), part = rect_intersect(place, wanted);
            place = rect_intersect(rect_with_rows(place, place.row, place.row + page->piece.rows), whole);
            char *to = out + (part.row - wanted.row) * to_strides[0] + (part.column - wanted.column) * to_pixel +
                       sample * to_sample;
            bool direct =
                !page->tiled && rect_equal(part, place) && part.columns == whole.columns && to_pixel == inner * size;
            char *piece = direct ? to : room_for(&worker->piece, piece_bytes(header, page), error);
            if (!piece || !read_piece(worker, source, page, place, page->planar ? first + sample : 0, piece, error))
                return false;
            const char *from = piece + (part.row - place.row) * from_strides[0] +
                               (part.column - place.column) * from_strides[1] + (page->planar ? 0 : first * size);
            if (!direct)
                box_copy(to, to_strides, from, from_strides,
                         (int64_t[]){part.rows, part.columns, page->planar ? 1 : count, 1, 1, 1, 1}, size, 1);
        }
    return true;
}

static bool decode_block(const Source *source, void **own, const View *block, Error *error)
{
    const TiffHeader *header = source->header;
    Worker *worker = *own = *own ? *own : host_allocate(sizeof *worker, error);
    int64_t bands = header->has_bands ? header->pages->kind.samples : 1;
    const Page *page = &header->pages[block->rect.frame / bands];
    if (!worker || !turn_to(worker, source, page, error))
        return false;
    bool converts = !decoder_works_in_place(&header->decoder, source);
    if (converts && !worker->stored)
        worker->stored =
            host_allocate(source->chunk_bytes / type_size(block->type) * header->decoder.stored.size, error);
    char *stored = converts ? worker->stored : block->data;
    return stored && read_samples(worker, source, page, block, (int)(block->rect.frame % bands), stored, error) &&
           decoder_run(&header->decoder, source, stored, block->data, rect_pixels(block->rect) * block->channels, 1,
                       error);
}

static void release_worker(void *own)
{
    Worker *worker = own;
    tiff_close(&worker->handle);
    free(worker->piece.data);
    free(worker->deflated.data);
    free(worker->stored);
    free(worker);
}

const BlockDecoder TIFF_DECODER = {decode_block, release_worker};
