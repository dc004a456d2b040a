/*
 * A sample's inputs are fetched anew, apart from the sweep. The values within the chain are gone by then, so the
 * device computes them again, and some rows of each are checked too. Every stage is thus compared with its reference on
 * the inputs that it really had, and the differences that one op allows do not pass on to the next.
 */
#include "engine/chain_verify.h"

#include "engine/chain_tile.h"
#include "engine/gather.h"
#include "engine/task.h"
#include "engine/wrap.h"
#include "kernels/pattern.h"

#include <stdlib.h>

enum { SAMPLES = 4, SAMPLED_COLUMNS = 1024 };

/* Hands out host memory in order. Without any, it only counts. */
typedef struct Cursor {
    char *memory;
    int64_t bytes;
} Cursor;

static char *take_bytes(Cursor *cursor, int64_t bytes)
{
    char *taken = cursor->memory ? cursor->memory + cursor->bytes : NULL;
    cursor->bytes += round_up(bytes, sizeof(double));
    return taken;
}

static View take_view(Cursor *cursor, const Band *band, Rect rect)
{
    char *data = take_bytes(cursor, rect_pixels(rect) * array_pixel_bytes(&band->info));
    return view_dense(data, band->info.type, band->info.channels, rect);
}

static Rect sample_at(const Chain *chain, int rank, int index)
{
    const Strips *strips = &chain->tiling.strips;
    Rect band = split_band(strips->split, strips->whole, rank);
    if (rect_is_empty(band))
        return (Rect){0};
    bool has_window = chain->margin.rows > 0 || chain->margin.columns > 0;
    int64_t columns = least(band.columns, has_window ? strips->grid.columns : SAMPLED_COLUMNS);
    if (!locality_has_margin(chain_last(chain)->stage->op->locality))
        columns = least(columns, strips->grid.columns);
    int64_t last[] = {band.frames - 1, band.rows - 1, band.columns - columns}, at[3];
    for (int axis = 0; axis < 3; axis++)
        at[axis] = index < 2 ? index * last[axis] : (int64_t)(random_bits(rank, 3 * index + axis) % (last[axis] + 1));
    return (Rect){.frame = band.frame + at[0],
                  .row = band.row + at[1],
                  .column = at[2],
                  .frames = 1,
                  .rows = 1,
                  .columns = columns};
}

/* The rectangles of all values in host memory. */
static void take_values(Cursor *cursor, const Chain *chain, Rect sample, View *values)
{
    Rect held[MAX_VALUES];
    chain_reach(chain, sample, held);
    for (int i = 0; i < chain->input_count + chain->link_count; i++)
        values[i] = take_view(cursor, chain->values[i].band, held[i]);
}

/* The inputs on the device. Returns the bytes that they take. */
static int64_t place_inputs(const Chain *chain, const View *values, char *memory, View *placed)
{
    int64_t bytes = 0;
    for (int i = 0; i < chain->input_count; i++) {
        placed[i] = view_padded(memory ? memory + bytes : NULL, values[i].type, values[i].channels, values[i].rect);
        bytes += view_padded_bytes(values[i].type, values[i].channels, values[i].rect);
    }
    return bytes;
}

static void compute_values_again(const Chain *chain, const View *values)
{
    const Task *task = chain->task;
    Device *device = task->context->device;
    View inputs[MAX_INPUTS];
    char *scratch = task->buffers.data + place_inputs(chain, values, task->buffers.data, inputs);
    for (int i = 0; i < chain->input_count; i++)
        if (!rect_is_empty(inputs[i].rect))
            DEVICE_CALL(device, copy, &inputs[i], &values[i]);
    ChainTile tile = {.chain = chain, .device = device, .fixed = task->scratch.data};
    chain_tile_begin(&tile, inputs, &values[chain_value_of(chain, chain_last(chain))], scratch);
    for (const Link *link = chain->links; link < chain_last(chain); link++) {
        int value = chain_value_of(chain, link);
        DEVICE_CALL(device, join);
        chain_tile_run(&tile, link);
        DEVICE_CALL(device, join);
        DEVICE_CALL(device, copy, &values[value], &tile.values[value]);
    }
    device->backend->finish(device);
}

static void compare(const Chain *chain, const Stage *stage, const View *got, const View *want)
{
    const ArrayInfo *info = &stage->result->info;
    Rect at = want->rect;
    int64_t first = ((at.frame * info->rows + at.row) * info->columns + at.column) * info->channels;
    for (int64_t i = 0; i < view_samples(got); i++) {
        double a = element_load(got->data, got->type, i), b = element_load(want->data, want->type, i);
        if (double_bits(a) != double_bits(b) && !(isnan(a) && isnan(b)))
            task_report_wrong(chain->task, info, first + i, a, b);
    }
    error_blame_step(chain->task->context->error, stage->name);
}

static void copy_from_held(const View *to, const View *held, Rect whole)
{
    for (int i = 0; i < wrap_count(to->rect, whole); i++) {
        View piece = view_part(to, wrap_piece(to->rect, whole, i)), from = wrap_view(held, piece.rect, whole);
        view_copy(&piece, &from, 1);
    }
}

/* Checks one row of a link's value, if the cursor has memory. Returns how far that would move the cursor. */
static int64_t check_row(const Chain *chain, const Link *link, const View *values, Rect row, Cursor cursor)
{
    const Stage *stage = link->stage;
    int value = chain_value_of(chain, link);
    TileWork work = {.device = chain->task->context->device};
    work.output = take_view(&cursor, stage->result, wrap_real(row, chain_whole(chain, value)));
    Rect reached[MAX_INPUTS];
    stage_reach(stage, work.output.rect, reached);
    for (int k = 0; k < stage->input_count; k++)
        work.inputs[k] = take_view(&cursor, stage->inputs[k], reached[k]);
    work.scratch = take_bytes(&cursor, stage->op->scratch_bytes ? stage->op->scratch_bytes(stage, &work) : 0);
    if (!cursor.memory || !error_ok(chain->task->context->error))
        return cursor.bytes;

    View got = view_part(&values[value], row);
    view_copy(&work.output, &got, 1);
    for (int k = 0; k < stage->input_count; k++)
        copy_from_held(&work.inputs[k], &values[link->inputs[k]], chain_whole(chain, link->inputs[k]));
    work.constants = chain->host_fixed ? chain->host_fixed + link->constants_at : NULL;
    if (stage->op->reference)
        stage->op->reference(stage, &work);
    else
        for (int64_t i = 0; i < view_samples(&got); i++)
            element_store(work.output.data, got.type, i, element_load(work.inputs[0].data, work.inputs[0].type, i));
    compare(chain, stage, &got, &work.output);
    return cursor.bytes;
}

/* The first, middle and last rows of each link's value. Returns the furthest that the cursor would move. */
static int64_t check_links(const Chain *chain, const View *values, Cursor cursor)
{
    int64_t most = cursor.bytes;
    for (const Link *link = chain->links; link <= chain_last(chain); link++) {
        int value = chain_value_of(chain, link);
        Rect held = values[value].rect, whole = chain_whole(chain, value);
        for (int64_t i = 0, rows = least(held.rows, 3); i < rows; i++) {
            int64_t row = held.row + (held.rows - 1) * i / greatest(rows - 1, 1);
            Rect line = rect_with_frames(rect_with_rows(held, row, row + 1), held.frame, held.frame + 1);
            for (int piece = 0; piece < wrap_count(line, whole); piece++)
                most = greatest(most, check_row(chain, link, values, wrap_piece(line, whole, piece), cursor));
        }
    }
    return most;
}

static int64_t host_bytes(const Chain *chain, Rect sample, View *values)
{
    Cursor counter = {0};
    take_values(&counter, chain, sample, values);
    return check_links(chain, values, counter);
}

void chain_reserve_verify(const Chain *chain)
{
    Task *task = chain->task;
    for (int i = 0; i < task->ranks * SAMPLES; i++) {
        Rect sample = sample_at(chain, i / SAMPLES, i % SAMPLES);
        View values[MAX_VALUES], inputs[MAX_INPUTS];
        task->host_bytes = greatest(task->host_bytes, chain->fixed_bytes + host_bytes(chain, sample, values));
        if (chain->link_count > 1) {
            int64_t bytes =
                place_inputs(chain, values, NULL, inputs) + chain_tile_bytes(chain, task->context->device, sample);
            task->cost.buffer_bytes = greatest(task->cost.buffer_bytes, bytes);
        }
    }
}

static void fetch_sample(const Chain *chain, int index, const View *values)
{
    Context *context = chain->task->context;
    int ranks = context->team->size;
    for (int rank = 0; rank < ranks; rank++) {
        Rect held[MAX_VALUES];
        chain_reach(chain, sample_at(chain, rank, index), held);
        for (int i = 0; i < chain->input_count; i++)
            context->wants[i * ranks + rank] = held[i];
    }
    for (int i = 0; i < chain->input_count; i++)
        band_gather(chain->values[i].band, context, &context->wants[(ptrdiff_t)i * ranks], &values[i]);
    band_read(chain_last(chain)->stage->result, context, &values[chain_value_of(chain, chain_last(chain))]);
}

void chain_verify(const Chain *chain)
{
    Context *context = chain->task->context;
    /* A PNG cannot be read twice, and has checksums of its own. */
    if (chain->tiling.order == TILES_IN_ORDER)
        return;
    DEVICE_CALL(context->device, finish);
    for (int index = 0; index < SAMPLES; index++) {
        Rect sample = sample_at(chain, context->team->rank, index);
        View values[MAX_VALUES];
        Cursor cursor = {.memory = host_allocate(host_bytes(chain, sample, values), context->error)};
        take_values(&cursor, chain, sample, values);
        fetch_sample(chain, index, values);
        /* What a failed rank sent means nothing. */
        if (team_agree(context->team, context->error) && !rect_is_empty(sample)) {
            if (chain->link_count > 1)
                compute_values_again(chain, values);
            check_links(chain, values, cursor);
        }
        free(cursor.memory);
    }
}
