/*
 * JPEG output. Each group of rows is encoded as a picture of its own, with the standard tables. Its data is then one
 * restart interval of the whole picture.
 */
#include "config.h"
#include "formats/jpeg/library.h"
#include "formats/writer.h"

#include <fcntl.h>
#include <jerror.h>
#include <unistd.h>

enum { GROUP_BYTES = 256 * KIB, TABLES_BYTES = 2 * KIB, LONGEST_COMMENT = 65000, MARKER_SOS = 0xDA };

typedef struct JpegOutput {
    struct jpeg_compress_struct jpeg;
    JpegErrors errors;
    struct jpeg_destination_mgr memory;
} JpegOutput;

/* The side of the square that is encoded together. Colour is kept at half the size each way. */
static int64_t unit_side(const ArrayInfo *info)
{
    return info->channels > 1 ? 2 * DCTSIZE : DCTSIZE;
}

static void do_nothing(j_compress_ptr jpeg)
{
    (void)jpeg;
}

static boolean overflow(j_compress_ptr jpeg)
{
    ERREXIT(jpeg, JERR_BUFFER_SIZE);
    return FALSE;
}

static void prepare(JpegOutput *output, const StoredArray *array, int64_t rows, unsigned char *out, int64_t room)
{
    struct jpeg_compress_struct *jpeg = &output->jpeg;
    jpeg_create_compress(jpeg);
    output->memory = (struct jpeg_destination_mgr){out, room, do_nothing, overflow, do_nothing};
    jpeg->dest = &output->memory;
    jpeg->image_width = (JDIMENSION)array->info.columns;
    jpeg->image_height = (JDIMENSION)rows;
    jpeg->input_components = array->info.channels;
    jpeg->in_color_space = array->info.channels > 1 ? JCS_RGB : JCS_GRAYSCALE;
    jpeg_set_defaults(jpeg);
    jpeg_set_quality(jpeg, array->quality, TRUE);
}

/* A block of noise at the highest quality takes less than twice its size, and escapes may double that. */
static int64_t capacity(const StoredArray *array)
{
    int64_t side = unit_side(&array->info),
            samples = round_up(array->chunk.rows, side) * round_up(array->info.columns, side);
    return TABLES_BYTES + samples * (array->info.channels > 1 ? 6 : 4);
}

static int64_t thread_bytes(const StoredArray *array)
{
    return 64 * KIB + 48 * array->info.columns * array->info.channels;
}

/* Returns the length of a whole picture, or -1. */
static int64_t compress_rows(JpegOutput *output, const StoredArray *array, const View *rows, unsigned char *out)
{
    output->jpeg.err = jpeg_catch_errors(&output->errors);
    if (setjmp(output->errors.back))
        return -1;
    prepare(output, array, rows->rect.rows, out, capacity(array));
    jpeg_start_compress(&output->jpeg, TRUE);
    for (int64_t row = 0; row < rows->rect.rows; row++)
        jpeg_write_scanlines(&output->jpeg, &(JSAMPROW){(JSAMPROW)view_row(rows, 0, row)}, 1);
    jpeg_finish_compress(&output->jpeg);
    return output->memory.next_output_byte - out;
}

static int64_t encode(const StoredArray *array, const View *rows, unsigned char *out, GroupSum *sum)
{
    (void)sum;
    JpegOutput output = {0};
    int64_t length = compress_rows(&output, array, rows, out), start = 2;
    jpeg_destroy_compress(&output.jpeg);
    if (length < 0)
        return -1;
    for (bool last = false; !last; start += 2 + (out[start + 2] << 8 | out[start + 3]))
        last = out[start + 1] == MARKER_SOS;
    if (rows->rect.row + rows->rect.rows < array->info.rows)
        out[length - 1] = (unsigned char)(JPEG_RST0 + rows->rect.row / array->chunk.rows % 8);
    memmove(out, out + start, length - start);
    return length - start;
}

static const char *fit(StoredArray *array, Arena *arena)
{
    static const Encoder ENCODER = {.capacity = capacity, .thread_bytes = thread_bytes, .encode = encode};
    const ArrayInfo *info = &array->info;
    const char *objection = writer_fit_picture(array, TYPE_UINT8, arena);
    if (objection)
        return objection;
    if (info->channels % 2 == 0)
        return arena_format(arena, "which has %d channels; take 1 or 3 with op = copy and channels, or write PNG",
                            info->channels);
    if (greatest(info->rows, info->columns) > JPEG_MAX_DIMENSION)
        return arena_format(arena, "which is %s, and has a side of more than %ld; write PNG or TIFF",
                            array_shape_label(info).text, JPEG_MAX_DIMENSION);
    int64_t side = unit_side(info), row_bytes = round_up(info->columns, side) * info->channels;
    array->encoder = &ENCODER;
    array->chunk =
        (Grid){1, least(side * greatest(GROUP_BYTES / side / row_bytes, 1), round_up(info->rows, side)), info->columns};
    return NULL;
}

static void add_comment(struct jpeg_compress_struct *jpeg, const char *text)
{
    for (int64_t at = 0, length = (int64_t)strlen(text); at < length; at += LONGEST_COMMENT)
        jpeg_write_marker(jpeg, JPEG_COM, (const JOCTET *)text + at, (unsigned)least(length - at, LONGEST_COMMENT));
}

static void add_profile(struct jpeg_compress_struct *jpeg, const ArrayInfo *info)
{
    const PictureOrigin *origin = info->picture;
    if (origin && origin->profile_bytes > 0 && origin->colour == (info->channels > 1))
        jpeg_write_icc_profile(jpeg, origin->profile, (unsigned)origin->profile_bytes);
}

static void add_orientation(struct jpeg_compress_struct *jpeg, const PictureOrigin *origin)
{
    enum { VALUE_AT = 25 };
    unsigned char exif[] = EXIF_LEAD "\0MM\0*\0\0\0\x08\0\1\x01\x12\0\3\0\0\0\1\0\0\0\0\0\0\0";
    exif[VALUE_AT] = (unsigned char)(origin ? origin->orientation : 0);
    if (exif[VALUE_AT] > 1)
        jpeg_write_marker(jpeg, EXIF_MARKER, exif, sizeof exif);
}

/* Returns its length, or -1. */
static int64_t make_head(JpegOutput *output, const StoredArray *array, const Record *record, unsigned char *out,
                         int64_t room, Arena *arena)
{
    struct jpeg_compress_struct *jpeg = &output->jpeg;
    jpeg->err = jpeg_catch_errors(&output->errors);
    if (setjmp(output->errors.back))
        return -1;
    prepare(output, array, array->info.rows, out, room);
    int64_t side = unit_side(&array->info);
    if (array->chunk.rows < array->info.rows)
        jpeg->restart_interval = (unsigned)(array->chunk.rows / side * divide_up(array->info.columns, side));
    jpeg_start_compress(jpeg, TRUE);
    add_orientation(jpeg, array->info.picture);
    if (record->stamp)
        add_comment(jpeg, arena_format(arena, STAMP_PREFIX "%s\n", record->stamp));
    add_profile(jpeg, &array->info);
    add_comment(jpeg, arena_format(arena, "# %s\n%s", PACKAGE_STRING, record->job));
    jpeg_write_scanlines(jpeg, NULL, 0); /* which writes the rest of the head */
    return output->memory.next_output_byte - out;
}

static bool lay_out(StoredArray *const *arrays, int count, const Record *record, Arena *arena)
{
    (void)count;
    StoredArray *array = arrays[0];
    size_t profile = array->info.picture ? array->info.picture->profile_bytes : 0;
    int64_t room = TABLES_BYTES + 2 * (int64_t)(strlen(record->job) + profile);
    unsigned char *head = arena_allocate(arena, room);
    JpegOutput output = {0};
    array->offset = head ? make_head(&output, array, record, head, room, arena) : -1;
    jpeg_destroy_compress(&output.jpeg);
    if (array->offset < 0)
        return error_set(arena->error, STATUS_FAILED, "out of host memory while compressing %s", array->label);
    return writer_put_head(array, head, array->offset, array->offset, arena->error);
}

static Label read_stamp(const Reader *reader, const char *path, const char *name)
{
    unsigned char end[2] = {0};
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return (Label){""};
    bool ends = file_read_at(fd, end, sizeof end, lseek(fd, -2, SEEK_END)) == 0 && end[0] == 0xFF && end[1] == JPEG_EOI;
    close(fd);
    return ends ? writer_read_stamp(reader, path, name) : (Label){""};
}

const Writer JPEG_WRITER = {
    .has_quality = true, .fit = fit, .lay_out = lay_out, .read_stamp = read_stamp, .change_stamp = writer_change_stamp};
