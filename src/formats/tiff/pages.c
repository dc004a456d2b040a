/* A TIFF's pages: what they hold, and whether it is all there. */
#include "formats/tiff/input.h"

/* No compression that libtiff has does better with a whole page, but for a blank one in CCITT's, LERC or WebP. */
#define BEST_RATIO 40000.0
#define UNSUSPECTED_BYTES (256 * MIB)

static PageKind read_kind(TIFF *tiff)
{
    PageKind kind = {.photometric = PHOTOMETRIC_MINISBLACK};
    TIFFGetField(tiff, TIFFTAG_IMAGELENGTH, &kind.rows);
    TIFFGetField(tiff, TIFFTAG_IMAGEWIDTH, &kind.columns);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_SAMPLESPERPIXEL, &kind.samples);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_BITSPERSAMPLE, &kind.bits);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_SAMPLEFORMAT, &kind.sample_format);
    TIFFGetField(tiff, TIFFTAG_PHOTOMETRIC, &kind.photometric);
    return kind;
}

static uint16_t read_short(TIFF *tiff, int tag)
{
    uint16_t value = 0;
    TIFFGetFieldDefaulted(tiff, tag, &value);
    return value;
}

static Grid read_piece(TIFF *tiff, const PageKind *kind)
{
    uint32_t rows = 0, columns = kind->columns;
    if (TIFFIsTiled(tiff)) {
        TIFFGetField(tiff, TIFFTAG_TILELENGTH, &rows);
        TIFFGetField(tiff, TIFFTAG_TILEWIDTH, &columns);
        return (Grid){1, rows, columns};
    }
    TIFFGetFieldDefaulted(tiff, TIFFTAG_ROWSPERSTRIP, &rows);
    return (Grid){1, least(rows, kind->rows), columns};
}

int64_t tiff_samples_in_piece(const Page *page)
{
    return page->planar ? 1 : page->kind.samples;
}

int64_t tiff_row_bytes(const Page *page)
{
    return divide_up(page->piece.columns * tiff_samples_in_piece(page) * page->kind.bits, 8);
}

/* Returns what is wrong with where its strips or tiles lie, or NULL. */
static const char *find_values(TIFF *tiff, Page *page, int64_t file_bytes)
{
    const PageKind *kind = &page->kind;
    bool tiled = page->tiled, compressed = read_short(tiff, TIFFTAG_COMPRESSION) != COMPRESSION_NONE;
    bool plain =
        !tiled && !compressed && kind->bits >= 8 && (kind->bits & (kind->bits - 1)) == 0 && !page->reverses_bits;
    double row_bytes = ceil((double)page->piece.columns * (double)tiff_samples_in_piece(page) * kind->bits / 8);
    int64_t count = tiled ? TIFFNumberOfTiles(tiff) : TIFFNumberOfStrips(tiff), next = 0;
    if (count < 1 || count > file_bytes || row_bytes * (double)page->piece.rows > (double)MAX_ELEMENTS)
        return "it claims more strips or tiles, or larger ones, than it can hold";
    for (int64_t i = 0; i < count; i++) {
        int failed = 0;
        uint64_t offset = TIFFGetStrileOffsetWithErr(tiff, i, &failed), bytes = TIFFGetStrileByteCount(tiff, i);
        int64_t first_row = i % divide_up(kind->rows, page->piece.rows) * page->piece.rows;
        double needed =
            row_bytes * (double)(tiled ? page->piece.rows : least(page->piece.rows, kind->rows - first_row));
        bool absent = bytes == 0 && (offset == 0 || compressed);
        double stored = compressed || absent ? (double)bytes : needed;
        if (failed || (double)offset + stored > (double)file_bytes)
            return "the file is truncated";
        if (!absent && (offset == 0 || (compressed ? needed > fmax((double)bytes * BEST_RATIO, UNSUSPECTED_BYTES)
                                                   : (double)bytes < needed && kind->photometric != PHOTOMETRIC_YCBCR)))
            return "a strip or tile is too short for its pixels";
        page->has_gaps |= absent;
        page->stored_bytes = greatest(page->stored_bytes, (int64_t)stored);
        plain &= !absent && (i == 0 || (int64_t)offset == next);
        next = (int64_t)offset + (int64_t)stored;
    }
    page->values = plain ? (int64_t)TIFFGetStrileOffset(tiff, 0) : 0;
    return NULL;
}

static bool read_page(const TiffHandle *handle, Page *page, Error *error)
{
    TIFF *tiff = handle->tiff;
    uint32_t role = 0;
    TIFFGetField(tiff, TIFFTAG_SUBFILETYPE, &role);
    *page = (Page){.kind = read_kind(tiff),
                   .directory = (int64_t)TIFFCurrentDirOffset(tiff),
                   .tiled = TIFFIsTiled(tiff),
                   .is_preview = role & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)};
    page->planar = page->kind.samples > 1 && read_short(tiff, TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
    uint16_t compression = read_short(tiff, TIFFTAG_COMPRESSION);
    page->deflated = (compression == COMPRESSION_ADOBE_DEFLATE || compression == COMPRESSION_DEFLATE) &&
                     TIFFIsCODECConfigured(compression);
    page->predictor = page->deflated ? read_short(tiff, TIFFTAG_PREDICTOR) : PREDICTOR_NONE;
    page->reverses_bits = read_short(tiff, TIFFTAG_FILLORDER) != FILLORDER_MSB2LSB;
    page->piece = read_piece(tiff, &page->kind);
    const char *fault = page->kind.rows < 1 || page->piece.rows < 1 || page->piece.columns < 1 || page->kind.columns < 1
                            ? "a page has no pixels"
                            : find_values(tiff, page, handle->source->files.own.file->seen.st_size);
    return !fault || tiff_fail(handle->source, fault, error);
}

int tiff_read_pages(TiffHandle *handle, Page **pages, Arena *arena)
{
    for (int count = 0;;) {
        *pages = arena_grow(arena, *pages, count, sizeof **pages);
        if (!*pages || !read_page(handle, &(*pages)[count++], arena->error))
            return 0;
        if (TIFFLastDirectory(handle->tiff))
            return count;
        if (count == MOST_PAGES)
            return error_set(arena->error, STATUS_FAILED, "%s has more than %d pages, which is the limit",
                             handle->source->label, MOST_PAGES);
        if (!TIFFReadDirectory(handle->tiff))
            return tiff_fail(handle->source, arena_format(arena, "it is truncated or broken after page %d", count),
                             arena->error);
    }
}

/* NULL if it can be read. */
static const char *object_to_colours(TIFF *tiff, const PageKind *kind)
{
    uint16_t across = 1, down = 1, compression = read_short(tiff, TIFFTAG_COMPRESSION);
    uint32_t depth = 1;
    TIFFGetField(tiff, TIFFTAG_IMAGEDEPTH, &depth);
    if (kind->photometric == PHOTOMETRIC_YCBCR && compression != COMPRESSION_JPEG)
        TIFFGetFieldDefaulted(tiff, TIFFTAG_YCBCRSUBSAMPLING, &across, &down);
    if (kind->photometric == PHOTOMETRIC_SEPARATED)
        return "is CMYK; save it as RGB or grey";
    if (across * down != 1 || compression == COMPRESSION_OJPEG)
        return "has subsampled colours or the old kind of JPEG; convert it with tiff2rgba";
    if (kind->photometric == PHOTOMETRIC_LOGL || kind->photometric == PHOTOMETRIC_LOGLUV)
        return "holds logarithms of luminance; save it as floats";
    return depth != 1 ? "has several planes in a page; save them as pages" : NULL;
}

bool tiff_check_kind(TIFF *tiff, const PageKind *kind, NumberType *type, Source *source, Error *error)
{
    int bits = kind->bits, compression = read_short(tiff, TIFFTAG_COMPRESSION);
    const char *objection = object_to_colours(tiff, kind);
    if (objection)
        return error_set(error, STATUS_FAILED, "%s %s", source->label, objection);
    if (!TIFFIsCODECConfigured(compression))
        return error_set(error, STATUS_FAILED, "%s has compression %d, which this libtiff lacks; save it with deflate",
                         source->label, compression);
    bool is_float = kind->sample_format == SAMPLEFORMAT_IEEEFP, has_sign = kind->sample_format == SAMPLEFORMAT_INT;
    bool whole_bytes = bits == 16 || bits == 32 || bits == 64 || (bits == 8 && !is_float);
    if (kind->sample_format > SAMPLEFORMAT_VOID)
        return error_set(error, STATUS_FAILED, "%s holds complex values; save the two parts as images of their own",
                         source->label);
    if (!whole_bytes && (is_float || has_sign || bits < 1 || bits > 16))
        return error_set(error, STATUS_FAILED, "%s has %s of %d bits, which cannot be read; save it as float32",
                         source->label, is_float ? "floats" : "integers", bits);
    NumberKind integer = has_sign ? NUMBER_SIGNED : NUMBER_UNSIGNED;
    *type = (NumberType){is_float ? NUMBER_FLOAT : integer, (int)divide_up(bits, 8)};
    if (!whole_bytes)
        source_note(source, "its %d-bit values are widened, and not scaled", bits);
    if (kind->photometric == PHOTOMETRIC_PALETTE)
        source_note(source, "its values are palette indices, and are read as they are");
    else if (kind->photometric == PHOTOMETRIC_MINISWHITE)
        source_note(source, "it is shown with 0 as white, and is read as stored");
    else if (kind->photometric > PHOTOMETRIC_RGB && compression != COMPRESSION_JPEG)
        source_note(source, "its colours are not RGB, and are read as stored");
    return true;
}
