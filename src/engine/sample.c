#include "engine/sample.h"

#include "engine/gather.h"
#include "kernels/pattern.h"

#include <stdlib.h>

enum { SAMPLES = 4, SAMPLED_COLUMNS = 1024 };

void sample_copy(const Task *task, const View *inputs, const View *want)
{
    (void)task;
    for (int64_t i = 0; i < view_samples(want); i++)
        element_store(want->data, want->type, i, element_load(inputs[0].data, inputs[0].type, i));
}

static Tile sample_at(const Task *task, const Sampler *sampler, Rect part, int rank, int index)
{
    Rect band = rect_intersect(band_owned(task->sweep.output, rank), part);
    Tile tile = {0};
    if (rect_is_empty(band))
        return tile;
    int64_t columns = sampler->whole_rows ? band.columns : least(band.columns, SAMPLED_COLUMNS);
    int64_t last[] = {band.frames - 1, band.rows - 1, band.columns - columns}, at[3];
    for (int axis = 0; axis < 3; axis++)
        at[axis] = index < 2 ? index * last[axis] : (int64_t)(random_bits(rank, 3 * index + axis) % (last[axis] + 1));
    tile.output = (Rect){.frame = band.frame + at[0],
                         .row = band.row + at[1],
                         .column = at[2],
                         .frames = 1,
                         .rows = 1,
                         .columns = columns};
    if (sampler->reach)
        sampler->reach(task, &tile);
    return tile;
}

/* Views of the inputs, the result and what it should be, one after another. Returns the bytes that they take. */
static int64_t lay_out(const Sweep *sweep, const Tile *tile, char *memory, View *views)
{
    int64_t bytes = 0;
    for (int i = 0; i < sweep->input_count + 2; i++) {
        const ArrayInfo *info = &(i < sweep->input_count ? sweep->inputs[i] : sweep->output)->info;
        Rect rect = i < sweep->input_count ? tile->inputs[i] : tile->output;
        views[i] = view_dense(memory ? memory + bytes : NULL, info->type, info->channels, rect);
        bytes += round_up(rect_pixels(rect) * array_pixel_bytes(info), sizeof(double));
    }
    return bytes;
}

int64_t sample_bytes(const Task *task, const Sampler *sampler)
{
    View views[MAX_INPUTS + 2];
    int64_t most = 0;
    for (int i = 0; i < task->ranks * SAMPLES && task->context->verify; i++) {
        Tile tile = sample_at(task, sampler, array_rect(&task->sweep.output->info), i / SAMPLES, i % SAMPLES);
        most = greatest(most, lay_out(&task->sweep, &tile, NULL, views));
    }
    return most;
}

static void compare(const Task *task, const View *got, const View *want)
{
    const ArrayInfo *info = &task->sweep.output->info;
    int64_t first =
        ((got->rect.frame * info->rows + got->rect.row) * info->columns + got->rect.column) * info->channels;
    for (int64_t i = 0; i < view_samples(got); i++) {
        double a = element_load(got->data, got->type, i), b = element_load(want->data, want->type, i);
        if (double_bits(a) != double_bits(b) && !(isnan(a) && isnan(b)))
            task_report_wrong(task, info, first + i, a, b);
    }
}

void sample_verify_frames(const Task *task, const Sampler *sampler, int64_t first, int64_t frames)
{
    Context *context = task->context;
    const Sweep *sweep = &task->sweep;
    Rect part = {.frame = first,
                 .row = 0,
                 .column = 0,
                 .frames = frames,
                 .rows = sweep->output->info.rows,
                 .columns = sweep->output->info.columns};
    DEVICE_CALL(context->device, finish);
    for (int index = 0; index < SAMPLES; index++) {
        Tile tile = sample_at(task, sampler, part, context->team->rank, index);
        View views[MAX_INPUTS + 2], *got = &views[sweep->input_count], *want = got + 1;
        char *memory = host_allocate(lay_out(sweep, &tile, NULL, views), context->error);
        lay_out(sweep, &tile, memory, views);
        for (int i = 0; i < sweep->input_count; i++) {
            for (int rank = 0; rank < task->ranks; rank++)
                context->wants[rank] = sample_at(task, sampler, part, rank, index).inputs[i];
            band_gather(sweep->inputs[i], context, context->wants, &views[i]);
        }
        band_read(sweep->output, context, got);
        /* What a failed rank sent means nothing. */
        if (team_agree(context->team, context->error) && !rect_is_empty(tile.output)) {
            view_copy(want, got, 1);
            sampler->recompute(task, views, want);
            compare(task, got, want);
        }
        free(memory);
    }
}

void sample_verify(const Task *task, const Sampler *sampler)
{
    /* A PNG cannot be read twice, and has checksums of its own. */
    if (task->sweep.input_count == 0 || !band_is_sequential(task->sweep.inputs[0]))
        sample_verify_frames(task, sampler, 0, task->sweep.output->info.frames);
}
