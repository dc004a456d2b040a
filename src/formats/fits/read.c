/* FITS input. The library reads the header and decompresses tiles; plain values are read where they lie. */
#include "formats/blocks.h"
#include "formats/fits/cards.h"
#include "formats/fits/file.h"
#include "formats/flat.h"

#include <stdlib.h>

typedef struct FitsHeader {
    Flat flat;
    int unit;
    bool is_unsigned_64; /* the library adds the offset, since a double cannot */
    bool through_library;
    int64_t tile[MAX_AXES + 1];
} FitsHeader;

static bool read_number(fitsfile *file, const char *keyword, double *value, const Source *source, Error *error)
{
    int status = 0;
    if (fits_read_key(file, TDOUBLE, keyword, value, NULL, &status) != 0 && status != KEY_NO_EXIST)
        error_set(error, STATUS_FAILED, "%s has a %s that is not a number", source->label, keyword);
    return status == 0;
}

/* The offsets that only stand for another type of integer give the narrowest type that holds that. */
static Type scaled_type(NumberType stored, const Unpacking *scaling)
{
    if (stored.kind != NUMBER_FLOAT && scaling->scale == 1) {
        if (stored.size == 2 && scaling->offset == 32768)
            return TYPE_UINT16;
        if (stored.size == 1 && scaling->offset == -128)
            return TYPE_INT16;
    }
    return stored.size <= 2 || (stored.kind == NUMBER_FLOAT && stored.size == 4) ? TYPE_FLOAT32 : TYPE_FLOAT64;
}

static void read_scaling(FitsHeader *header, fitsfile *file, Source *source, Error *error)
{
    Decoder *decoder = &header->flat.decoder;
    Unpacking *scaling = &decoder->unpacking;
    double blank = 0;
    read_number(file, "BSCALE", &scaling->scale, source, error);
    read_number(file, "BZERO", &scaling->offset, source, error);
    scaling->offset = scaling->offset == 0 ? -0.0 : scaling->offset;
    header->is_unsigned_64 = decoder->stored.kind == NUMBER_SIGNED && decoder->stored.size == 8 &&
                             scaling->scale == 1 && scaling->offset == 0x1p63;
    if (header->is_unsigned_64) {
        decoder->stored.kind = NUMBER_UNSIGNED;
        scaling->offset = -0.0;
    }
    scaling->applies = scaling->scales = scaling->scale != 1 || scaling->offset != 0;
    if (scaling->scales)
        source->info.type = scaled_type(decoder->stored, scaling);
    if (scaling->scales && type_is_float(source->info.type))
        source_note(source, "unpacked to %s as value * %g + %g", type_name(source->info.type), scaling->scale,
                    scaling->offset + 0.0);
    if (decoder->stored.kind != NUMBER_FLOAT &&
        (read_number(file, "BLANK", &blank, source, error) || read_number(file, "ZBLANK", &blank, source, error)))
        decoder_mark_missing(decoder, source, header->is_unsigned_64 ? blank + 0x1p63 : blank, "BLANK");
}

static void read_placement(Axes *axes, fitsfile *file, Arena *arena)
{
    Placement placement = {.format = FITS_PLACEMENT, .count = axes->count};
    for (int i = 0; i < axes->count; i++)
        placement.ids[i] = axes->list[axes->count - 1 - i].id;
    int cards = 0, status = 0, length = 0;
    bool has_axes = false;
    char card[FLEN_CARD], keyword[FLEN_KEYWORD];
    fits_get_hdrspace(file, &cards, NULL, &status);
    for (int i = 1; i <= cards && fits_read_record(file, i, card, &status) == 0; i++) {
        int axis = fits_get_keyname(card, keyword, &length, &(int){0}) == 0 ? fits_axis_of_keyword(keyword) : -1;
        if (axis != NOT_OF_COORDINATES)
            attributes_add(&placement.words, keyword, numbers_of_text(card), arena);
        has_axes |= axis > 0;
    }
    Placement *kept = has_axes ? arena_allocate(arena, sizeof *kept) : NULL;
    if (kept)
        *kept = placement;
    axes->placement = kept;
}

static bool read_axes(Flat *flat, fitsfile *file, Source *source, Error *error)
{
    int bits = 0, count = 0, status = 0;
    LONGLONG lengths[MAX_AXES] = {0};
    if (fits_get_img_paramll(file, MAX_AXES, &bits, &count, lengths, &status) != 0)
        return fits_fail(source, status, error);
    if (!source_check_rank(source, count, error))
        return false;
    if (count > 1 && lengths[0] == 0)
        return error_set(error, STATUS_FAILED, "%s holds random groups or nothing, and no image", source->label);
    if (bits != 8 && bits != 16 && abs(bits) != 32 && abs(bits) != 64)
        return fits_fail(source, BAD_BITPIX, error);
    NumberKind integer = bits == 8 ? NUMBER_UNSIGNED : NUMBER_SIGNED;
    flat->decoder = decoder_of((NumberType){bits < 0 ? NUMBER_FLOAT : integer, abs(bits) / 8}, source);
    flat->big_endian = true;
    flat->axes.count = count;
    for (int i = 0; i < count; i++) {
        if (lengths[i] < 0)
            return fits_fail(source, BAD_NAXES, error);
        flat->axes.list[count - 1 - i] = dimension_new(NULL, lengths[i]);
    }
    read_placement(&flat->axes, file, source->arena);
    char unit[FLEN_VALUE] = "";
    if (!source->options.raw && fits_read_key(file, TSTRING, "BUNIT", unit, NULL, &(int){0}) == 0 && *unit)
        attributes_add(&flat->axes.attributes, "units", numbers_of_text(unit), source->arena);
    return source_set_shape(source, &flat->axes, LAST_COLUMNS, error);
}

/* A block is some whole tiles. The library's own buffers hold a tile twice over, as doubles at worst. */
static void describe_tiles(FitsHeader *header, fitsfile *file, Source *source)
{
    const Axes *axes = &header->flat.axes;
    int frames = axes_frame_count(axes);
    int64_t *tile = header->tile, elements = 1;
    for (int i = 0; i < axes->count; i++) {
        LONGLONG length = i == 0 ? axes->list[axes->count - 1].length : 1;
        fits_read_key(file, TLONGLONG, arena_format(source->arena, "ZTILE%d", i + 1), &length, NULL, &(int){0});
        elements *= tile[axes->count - 1 - i] = clamp(length, 1, greatest(axes->list[axes->count - 1 - i].length, 1));
    }
    Grid block = {frames > 0 ? tile[frames - 1] : 1, tile[frames], greatest(tile[frames + 1], 1)};
    block = grid_grow(block, array_rect(&source->info), divide_up(64 * KIB, elements));
    int64_t stored =
        block.frames * block.rows * block.columns * source->info.channels * header->flat.decoder.stored.size;
    blocks_describe(source, block, stored + 3 * elements * (int64_t)sizeof(double) + 256 * KIB);
}

static bool probe(FitsHeader *header, fitsfile *file, Source *source, Error *error)
{
    LONGLONG start = 0, end = 0;
    if (!fits_find_image(file, source, error) || !read_axes(&header->flat, file, source, error))
        return false;
    if (!source->options.raw)
        read_scaling(header, file, source, error);
    fits_get_hdu_num(file, &header->unit);
    fits_get_hduaddrll(file, NULL, &start, &end, &(int){0});
    header->flat.offset = start;
    flat_in_order(&header->flat);
    bool compressed = fits_is_compressed_image(file, &(int){0});
    header->through_library = compressed || header->is_unsigned_64;
    if (!compressed)
        flat_admit(&header->flat, source, error);
    else if (end - FITS_BLOCK_BYTES >= source->files.own.file->seen.st_size)
        fits_fail(source, END_OF_FILE, error);
    if (header->through_library && error_ok(error))
        describe_tiles(header, file, source);
    return error_ok(error);
}

static int library_type(NumberType type)
{
    if (type.kind == NUMBER_FLOAT)
        return type.size == 4 ? TFLOAT : TDOUBLE;
    if (type.size == 8)
        return type.kind == NUMBER_SIGNED ? TLONGLONG : TULONGLONG;
    return type.size == 4 ? TINT : type.size == 2 ? TSHORT : TBYTE;
}

static bool read_box(const Source *source, fitsfile **file, const Box *box, void *out, Error *error)
{
    FITS_TURN;
    const FitsHeader *header = source->header;
    NumberType type = header->flat.decoder.stored;
    int count = header->flat.axes.count, status = 0, any = 0;
    if (!*file && (*file = fits_open_source(source, error))) {
        fits_movabs_hdu(*file, header->unit, NULL, &status);
        fits_set_bscale(*file, 1, header->is_unsigned_64 ? 0x1p63 : 0, &status);
    }
    if (*file && !fits_tiles_are_safe(*file, source, &header->flat.axes, header->tile, box))
        return fits_fail(source, DATA_DECOMPRESSION_ERR, error);
    long first[MAX_AXES], last[MAX_AXES], steps[MAX_AXES];
    for (int i = 0; i < count; i++) {
        first[count - 1 - i] = box->first[i] + 1;
        last[count - 1 - i] = box->first[i] + box->count[i];
        steps[i] = 1;
    }
    /* Quantised floats keep NaN as an integer. Others keep it as it is, and asking would also replace infinities. */
    float narrow = NAN;
    double wide = NAN;
    void *nan = type.size == 4 ? (void *)&narrow : (void *)&wide;
    bool quantised = *file && type.kind == NUMBER_FLOAT &&
                     (fits_get_colnum(*file, CASEINSEN, "ZSCALE", &any, &(int){0}) == 0 ||
                      fits_read_key(*file, TDOUBLE, "ZSCALE", &(double){0}, NULL, &(int){0}) == 0);
    return *file && (fits_read_subset(*file, library_type(type), first, last, steps, quantised ? nan : NULL, out, &any,
                                      &status) == 0 ||
                     fits_fail(source, status, error));
}

static bool decode_block(const Source *source, void **worker, const View *block, Error *error)
{
    const Flat *flat = &((const FitsHeader *)source->header)->flat;
    int64_t count = rect_pixels(block->rect) * block->channels, size = flat->decoder.stored.size;
    bool converts = !decoder_works_in_place(&flat->decoder, source);
    char *stored = converts ? host_allocate(count * size, error) : block->data, *out = stored;
    for (Rect rest = block->rect; rest.frames > 0 && error_ok(error);) {
        Box box;
        int64_t frames = box_of_frames(&flat->axes, rest, &box);
        read_box(source, (fitsfile **)worker, &box, out, error);
        out += box_elements(&box) * size;
        rest = rect_with_frames(rest, rest.frame + frames, rest.frame + rest.frames);
    }
    if (error_ok(error))
        decoder_run(&flat->decoder, source, stored, block->data, count, 1, error);
    if (converts)
        free(stored);
    return error_ok(error);
}

static void release_worker(void *worker)
{
    FITS_TURN;
    fits_drop(worker);
}

static bool fits_input_open(Source *source, Error *error)
{
    static const BlockDecoder DECODER = {decode_block, release_worker};
    if (!source->header) {
        FITS_TURN;
        FitsHeader *header = source_allocate(source, sizeof *header, error);
        fitsfile *file = header ? fits_open_source(source, error) : NULL;
        if (file && probe(header, file, source, error))
            source->header = header;
        fits_drop(file);
        fits_clear_errmsg();
    }
    return source->header && blocks_open(source, &DECODER, error);
}

static bool fits_input_read(Source *source, const View *to, int threads, Error *error)
{
    const FitsHeader *header = source->header;
    return header->through_library ? blocks_read(source, to, threads, error)
                                   : flat_read(&header->flat, source, to, threads, error);
}

const Reader FITS_READER = {.open = fits_input_open, .read = fits_input_read, .close = blocks_close, .list = fits_list};
