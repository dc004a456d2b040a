/* JPEG input. It is one stream, which is decoded row by row. */
#include "formats/jpeg/library.h"
#include "formats/source.h"

#include <jerror.h>
#include <stdlib.h>

typedef struct JpegInput {
    struct jpeg_decompress_struct jpeg;
    JpegErrors errors;
    struct jpeg_source_mgr stream;
    struct jpeg_progress_mgr progress;
    const Source *source;
    int64_t offset; /* of the buffer's end */
    unsigned char *row;
    unsigned char buffer[32 * KIB];
} JpegInput;

static boolean refill(j_decompress_ptr jpeg)
{
    JpegInput *input = jpeg->client_data;
    int64_t bytes = least(sizeof input->buffer, input->source->files.own.file->seen.st_size - input->offset);
    if (bytes <= 0 || file_read_at(input->source->fd, input->buffer, bytes, input->offset) != 0)
        ERREXIT(jpeg, JERR_INPUT_EOF);
    input->offset += bytes;
    input->stream.next_input_byte = input->buffer;
    input->stream.bytes_in_buffer = bytes;
    return TRUE;
}

static void skip(j_decompress_ptr jpeg, long bytes)
{
    JpegInput *input = jpeg->client_data;
    int64_t held = clamp(bytes, 0, (int64_t)input->stream.bytes_in_buffer);
    input->stream.next_input_byte += held;
    input->stream.bytes_in_buffer -= held;
    input->offset += greatest(bytes - held, 0);
}

static void do_nothing(j_decompress_ptr jpeg)
{
    (void)jpeg;
}

/* Whether the bytes that the library has just passed over, before a marker, are the zeros that some cameras add. */
static bool is_padding(const JpegInput *input, int64_t bytes)
{
    char last[64];
    int64_t count = least(bytes, sizeof last), end = input->offset - (int64_t)input->stream.bytes_in_buffer;
    if (file_read_at(input->source->fd, last, count, end - count) != 0)
        return false;
    while (count > 0 && last[count - 1] == 0)
        count--;
    return count == 0;
}

/* The library only warns of damaged data, and makes up the rest. */
static void on_message(j_common_ptr jpeg, int level)
{
    const JpegInput *input = jpeg->client_data;
    int code = jpeg->err->msg_code;
    bool harmless = code == JWRN_JFIF_MAJOR || code == JWRN_BOGUS_ICC || code == JWRN_NOT_SEQUENTIAL ||
                    (code == JWRN_EXTRANEOUS_DATA &&
                     (input->jpeg.input_scan_number == 0 || is_padding(input, jpeg->err->msg_parm.i[0])));
    if (level < 0 && !harmless)
        jpeg_jump_back(jpeg);
}

/* Each scan of a progressive file is a pass over the whole picture, and a few bytes make one. */
static void count_scans(j_common_ptr jpeg)
{
    enum { MOST_SCANS = 500 };
    if (((j_decompress_ptr)jpeg)->input_scan_number > MOST_SCANS)
        ERREXIT(jpeg, JERR_BAD_PROG_SCRIPT);
}

static bool fail(JpegInput *input, Error *error)
{
    char reason[JMSG_LENGTH_MAX] = "";
    int code = input->errors.manager.msg_code;
    input->errors.manager.format_message((j_common_ptr)&input->jpeg, reason);
    bool unsupported = code == JERR_BAD_PRECISION || code == JERR_SOF_UNSUPPORTED || code == JERR_OUT_OF_MEMORY;
    return error_set(error, STATUS_FAILED, "%s is a %s: %s", input->source->label,
                     unsupported ? "JPEG that cannot be read" : "damaged JPEG",
                     code == JERR_INPUT_EOF ? "the file is truncated" : reason);
}

/* EXIF data is a small TIFF, whose first directory may have the tag. */
static int find_orientation(const unsigned char *exif, int64_t bytes)
{
    enum { ENTRY_BYTES = 12 };
    if (bytes < 8)
        return 0;
    int high = exif[0] == 'I';
#define SHORT_AT(at) (exif[(at) + high] << 8 | exif[(at) + !high])
    int64_t start = (int64_t)SHORT_AT(4 + 2 * high) << 16 | SHORT_AT(6 - 2 * high);
    int64_t end = start + 2 <= bytes ? least(start + 2 + (int64_t)SHORT_AT(start) * ENTRY_BYTES, bytes) : 0;
    for (int64_t at = start + 2; at + ENTRY_BYTES <= end; at += ENTRY_BYTES)
        if (SHORT_AT(at) == EXIF_ORIENTATION)
            return SHORT_AT(at + 8) <= 8 ? SHORT_AT(at + 8) : 0;
#undef SHORT_AT
    return 0;
}

static const PictureOrigin *read_origin(JpegInput *input, Source *source, Error *error)
{
    PictureOrigin *origin = source_allocate(source, sizeof *origin, error);
    if (!origin)
        return NULL;
    *origin = (PictureOrigin){.type = TYPE_UINT8, .colour = source->info.channels == 3};
    for (jpeg_saved_marker_ptr marker = input->jpeg.marker_list; marker; marker = marker->next)
        if (marker->marker == EXIF_MARKER && marker->data_length >= sizeof EXIF_LEAD &&
            memcmp(marker->data, EXIF_LEAD, sizeof EXIF_LEAD) == 0 && !origin->orientation)
            origin->orientation =
                find_orientation(marker->data + sizeof EXIF_LEAD, marker->data_length - (int64_t)sizeof EXIF_LEAD);
    if (origin->orientation > 1)
        source_note(source, "its EXIF orientation %d is not applied, and carries over to a JPEG", origin->orientation);
    unsigned char *profile = NULL;
    unsigned bytes = 0;
    if (jpeg_read_icc_profile(&input->jpeg, &profile, &bytes)) {
        origin->profile = numbers_copy(&(Numbers){number_type_of(TYPE_UINT8), bytes, profile}, source->arena).data;
        origin->profile_bytes = error_ok(source->arena->error) ? bytes : 0;
    }
    free(profile);
    return origin;
}

static bool describe(JpegInput *input, Source *source, Error *error)
{
    struct jpeg_decompress_struct *jpeg = &input->jpeg;
    if (jpeg->out_color_space != JCS_GRAYSCALE && jpeg->out_color_space != JCS_RGB)
        return error_set(error, STATUS_FAILED, "%s is %s; save it as RGB or grey", source->label,
                         jpeg->num_components == 4 ? "CMYK" : "in an unknown colour space");
    int64_t coefficients = 0;
    for (int i = 0; i < jpeg->num_components; i++)
        coefficients += (jpeg->comp_info[i].width_in_blocks + 3LL) * (jpeg->comp_info[i].height_in_blocks + 3LL);
    /* A block takes a bit at the least. */
    int64_t blocks = (int64_t)jpeg->comp_info[0].width_in_blocks * jpeg->comp_info[0].height_in_blocks;
    if (!jpeg->arith_code && blocks > 8 * source->files.own.file->seen.st_size)
        return error_set(error, STATUS_FAILED, "%s is a damaged JPEG: it is too short to hold %u x %u pixels",
                         source->label, jpeg->image_height, jpeg->image_width);
    source->info = (ArrayInfo){.type = TYPE_UINT8,
                               .layout = layout_with(false, jpeg->num_components > 1),
                               .frames = 1,
                               .rows = jpeg->image_height,
                               .columns = jpeg->image_width,
                               .channels = jpeg->num_components};
    source->info.picture = source->header = (void *)read_origin(input, source, error);
    source->fixed_bytes = (int64_t)sizeof *input + 64 * source->info.columns * source->info.channels +
                          (jpeg_has_multiple_scans(jpeg) ? coefficients * (int64_t)sizeof(JBLOCK) : 0);
    return error_ok(error);
}

static bool jpeg_input_open(Source *source, Error *error)
{
    JpegInput *input = source->state = host_allocate(sizeof *input, error);
    if (!input)
        return false;
    input->source = source;
    input->jpeg.err = jpeg_catch_errors(&input->errors);
    input->errors.manager.emit_message = on_message;
    if (setjmp(input->errors.back))
        return fail(input, error);
    jpeg_create_decompress(&input->jpeg);
    input->stream = (struct jpeg_source_mgr){.init_source = do_nothing,
                                             .fill_input_buffer = refill,
                                             .skip_input_data = skip,
                                             .resync_to_restart = jpeg_resync_to_restart,
                                             .term_source = do_nothing};
    input->progress.progress_monitor = count_scans;
    input->jpeg.src = &input->stream;
    input->jpeg.progress = &input->progress;
    input->jpeg.client_data = input;
    jpeg_save_markers(&input->jpeg, EXIF_MARKER, source->header ? 0 : UINT16_MAX);
    jpeg_save_markers(&input->jpeg, JPEG_APP0 + 2, source->header ? 0 : UINT16_MAX);
    jpeg_read_header(&input->jpeg, TRUE);
    return source->header || describe(input, source, error);
}

/* Rows are asked for in order, a wide one perhaps in several parts. */
static void read_rows(JpegInput *input, const View *to)
{
    struct jpeg_decompress_struct *jpeg = &input->jpeg;
    for (int64_t row = 0; row < to->rect.rows; row++) {
        while (to->rect.row + row >= jpeg->output_scanline) {
            jpeg_read_scanlines(jpeg, &input->row, 1);
            if (jpeg->output_scanline == jpeg->output_height)
                jpeg_finish_decompress(jpeg);
        }
        memcpy(view_row(to, 0, row), input->row + to->rect.column * to->channels, view_row_bytes(to));
    }
}

static bool jpeg_input_read(Source *source, const View *to, int threads, Error *error)
{
    (void)threads;
    JpegInput *input = source->state;
    if (setjmp(input->errors.back))
        return fail(input, error);
    if (!input->row && (input->row = host_allocate(source->info.columns * source->info.channels, error)))
        jpeg_start_decompress(&input->jpeg);
    if (input->row)
        read_rows(input, to);
    return input->row != NULL;
}

static void jpeg_input_close(Source *source)
{
    JpegInput *input = source->state;
    jpeg_destroy_decompress(&input->jpeg);
    free(input->row);
    free(input);
}

const Reader JPEG_READER = {
    .open = jpeg_input_open, .read = jpeg_input_read, .close = jpeg_input_close, .sequential = true};
