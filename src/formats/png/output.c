/* PNG as a row of the table of formats. */
#include "formats/png/chunks.h"
#include "formats/png/write.h"

#include <fcntl.h>
#include <unistd.h>

/* Each group starts its own history, which costs a fraction of a percent at this size. */
#define GROUP_BYTES (256 * KIB)

static int64_t row_bytes(const StoredArray *array)
{
    return array->info.columns * array_pixel_bytes(&array->info);
}

static int64_t capacity(const StoredArray *array)
{
    return png_group_capacity(array->chunk.rows, row_bytes(array));
}

static int64_t thread_bytes(const StoredArray *array)
{
    return png_group_work_bytes(array->chunk.rows, row_bytes(array));
}

static int64_t encode(const StoredArray *array, const View *rows, unsigned char *out, GroupSum *sum)
{
    return png_make_group(out, rows, array->level, sum);
}

static int finish(int fd, int64_t offset, GroupSum sum)
{
    unsigned char tail[PNG_TAIL_BYTES];
    png_make_tail(tail, sum);
    return file_write_at(fd, tail, sizeof tail, offset);
}

static const char *fit(StoredArray *array, Arena *arena)
{
    static const Encoder ENCODER = {.rows_above = 1,
                                    .capacity = capacity,
                                    .thread_bytes = thread_bytes,
                                    .encode = encode,
                                    .join = png_sum_join,
                                    .finish = finish};
    const ArrayInfo *info = &array->info;
    const char *objection = writer_fit_picture(array, TYPE_UINT16, arena);
    if (objection)
        return objection;
    if (info->rows > INT32_MAX || info->columns * info->channels > PNG_LONGEST_ROW_BYTES / 2)
        return arena_format(arena, "which is %s; write HDF5", array_shape_label(info).text);
    array->encoder = &ENCODER;
    array->chunk = (Grid){1, clamp(GROUP_BYTES / row_bytes(array), 1, info->rows), info->columns};
    return NULL;
}

static bool lay_out(StoredArray *const *arrays, int count, const Record *record, Arena *arena)
{
    (void)count;
    StoredArray *array = arrays[0];
    array->offset = png_make_head(NULL, &array->info, record);
    unsigned char *head = arena_allocate(arena, array->offset);
    return head && writer_put_head(array, head, png_make_head(head, &array->info, record), 0, arena->error);
}

/* Returns the stamp if the file is whole, and gives the chunk that holds it. */
static Label find_stamp(int fd, PngChunk *found)
{
    Label stamp = {""};
    PngChunk chunk = PNG_BEFORE_CHUNKS;
    while (png_next_chunk(fd, &chunk) && strcmp(chunk.name, "IEND") != 0) {
        Label text = {""};
        if (strcmp(chunk.name, "tEXt") == 0 && chunk.length < (int64_t)sizeof text.text &&
            file_read_at(fd, text.text, chunk.length, chunk.offset) == 0 && strcmp(text.text, PNG_STAMP_KEYWORD) == 0) {
            text_append(stamp.text, sizeof stamp.text, "%s", text.text + sizeof PNG_STAMP_KEYWORD);
            *found = chunk;
        }
    }
    return strcmp(chunk.name, "IEND") == 0 ? stamp : (Label){""};
}

static Label read_stamp(const Reader *reader, const char *path, const char *name)
{
    (void)reader, (void)name;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return (Label){""};
    Label stamp = find_stamp(fd, &(PngChunk){0});
    close(fd);
    return stamp;
}

static bool change_stamp(const char *path, const char *name, const char *stamp)
{
    (void)name;
    int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return false;
    PngChunk chunk = {0};
    unsigned char bytes[sizeof(Label) + sizeof PNG_STAMP_KEYWORD + PNG_FRAME_BYTES];
    bool good = strlen(find_stamp(fd, &chunk).text) == strlen(stamp) &&
                file_write_at(fd, bytes, png_put_stamp(bytes, 0, stamp), chunk.offset - 8) == 0;
    return close(fd) == 0 && good;
}

const Writer PNG_WRITER = {
    .compresses = true, .fit = fit, .lay_out = lay_out, .read_stamp = read_stamp, .change_stamp = change_stamp};
