#include "formats/flat.h"

#include "formats/blocks.h"
#include "formats/region.h"

#include <stdlib.h>

#define SHARE_BYTES (256 * KIB) /* that one thread reads at a time */

void flat_close_up(Flat *flat)
{
    int64_t stride = flat->decoder.stored.size;
    for (int i = flat->axes.count - 1; i >= 0; stride *= flat->axes.list[flat->order[i--]].length)
        flat->strides[i] = stride;
}

void flat_in_order(Flat *flat)
{
    for (int i = 0; i < MAX_AXES; i++)
        flat->order[i] = i;
    flat_close_up(flat);
}

static bool is_reordered(const Flat *flat)
{
    for (int i = 0; i < flat->axes.count; i++)
        if (flat->order[i] != i)
            return true;
    return false;
}

bool flat_admit(const Flat *flat, Source *source, Error *error)
{
    double end = (double)flat->offset + flat->decoder.stored.size;
    for (int i = 0; i < flat->axes.count; i++)
        end += (double)(flat->axes.list[flat->order[i]].length - 1) * (double)flat->strides[i];
    if (array_bytes(&source->info) > 0 && (flat->offset < 0 || end > (double)source->files.own.file->seen.st_size))
        return error_set(error, STATUS_FAILED, "%s is truncated: the file is too short to hold its %s values",
                         source->label, array_shape_label(&source->info).text);
    source->copies = is_reordered(flat) + decoder_copies(&flat->decoder, source);
    return true;
}

/* `box` is in the file's order. Returns 0 or an errno value. */
static int read_runs(const Flat *flat, int fd, const Box *box, char *out, int threads)
{
    int64_t size = flat->decoder.stored.size, run = size, start = flat->offset;
    int outer = flat->axes.count;
    for (int i = 0; i < outer; i++)
        start += box->first[i] * flat->strides[i];
    for (; outer > 0 && (box->count[outer - 1] == 1 || flat->strides[outer - 1] == run); outer--)
        run *= box->count[outer - 1];
    int64_t total = box_elements(box) * size, shares = divide_up(run, SHARE_BYTES);
    Coding coding = flat->big_endian ? CODING_BIG_ENDIAN : CODING_LITTLE_ENDIAN;
    int code = 0;
#pragma omp parallel for num_threads(threads) if (threads > 1 && total > 2 * SHARE_BYTES) reduction(max : code)
    for (int64_t share = 0; share < total / run * shares; share++) {
        int64_t within = share % shares * SHARE_BYTES, at = start + within, rest = share / shares;
        int64_t bytes = least(SHARE_BYTES, run - within);
        char *data = out + rest * run + within;
        for (int i = outer - 1; i >= 0; rest /= box->count[i--])
            at += rest % box->count[i] * flat->strides[i];
        if (code <= 0 && (code = file_read_at(fd, data, bytes, at)) == 0) /* a thread starts with the least int */
            coding_undo(coding, data, bytes, size);
    }
    if (outer == 0 && total > SHARE_BYTES)
        file_expect(fd, start + total, total);
    return code;
}

static bool read_box(const Flat *flat, const Source *source, const Box *box, char *out, int threads, Error *error)
{
    bool converts = !decoder_works_in_place(&flat->decoder, source), reorders = is_reordered(flat);
    int64_t count = box_elements(box), size = type_size(source->info.type);
    char *decoded = reorders ? host_allocate(count * size, error) : out;
    char *stored = converts ? host_allocate(count * flat->decoder.stored.size, error) : decoded;
    Box in_file = box_reordered(box, flat->order, flat->axes.count);
    int code = error_ok(error) ? read_runs(flat, source->fd, &in_file, stored, threads) : 0;
    if (code != 0)
        error_set_system(error, code, "cannot read %s", source->label);
    if (error_ok(error) && decoder_run(&flat->decoder, source, stored, decoded, count, threads, error) && reorders)
        box_restore_order(out, decoded, box, flat->order, flat->axes.count, size, threads);
    if (converts)
        free(stored);
    if (reorders)
        free(decoded);
    return error_ok(error);
}

bool flat_read(const Flat *flat, const Source *source, const View *to, int threads, Error *error)
{
    for (Rect rest = to->rect; !rect_is_empty(rest) && error_ok(error);) {
        Box box;
        int64_t frames = box_of_frames(&flat->axes, rest, &box);
        read_box(flat, source, &box, view_row(to, rest.frame - to->rect.frame, 0), threads, error);
        rest = rect_with_frames(rest, rest.frame + frames, rest.frame + rest.frames);
    }
    return error_ok(error);
}

static bool decode_block(const Source *source, void **worker, const View *block, Error *error)
{
    (void)worker;
    return flat_read(source->header, source, block, 1, error);
}

/* A strip of rows would be a few bytes here and there, where the file's last dimension is our first. */
static void describe_blocks(const Flat *flat, Source *source)
{
    enum { RUN = 1024, BLOCK = 128 * 1024 };
    const ArrayInfo *info = &source->info;
    Grid block = {.frames = axes_frame_count(&flat->axes) > 1 ? info->frames : least(info->frames, RUN)};
    block.rows = least(divide_up(RUN, block.frames), info->rows);
    block.columns = clamp(BLOCK / block.frames / block.rows, 1, info->columns);
    block.rows = clamp(BLOCK / block.frames / block.columns, block.rows, info->rows);
    blocks_describe(source, block,
                    source->copies * block.frames * block.rows * block.columns * array_pixel_bytes(info));
    source->copies = 0;
}

bool flat_source_open(Source *source, bool (*probe)(Flat *flat, Source *source, Error *error), Error *error)
{
    static const BlockDecoder DECODER = {.decode = decode_block};
    if (!source->header) {
        Flat *flat = source_allocate(source, sizeof *flat, error);
        if (!flat || !probe(flat, source, error) || !flat_admit(flat, source, error))
            return false;
        if (is_reordered(flat) && array_bytes(&source->info) > MIB)
            describe_blocks(flat, source);
        source->header = flat;
    }
    return blocks_open(source, &DECODER, error);
}

bool flat_source_read(Source *source, const View *to, int threads, Error *error)
{
    return source->chunk_bytes ? blocks_read(source, to, threads, error)
                               : flat_read(source->header, source, to, threads, error);
}
