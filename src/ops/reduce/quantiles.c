/*
 * Medians and percentiles. If it can, a tile holds all the values of its elements, and one call finds them. Otherwise
 * the values of a block of elements pass by once for each digit of their keys, and only counts are kept or travel.
 */
#include "ops/reduce/state.h"

#include <stdlib.h>

#define MOST_SIEVE_BYTES (64 * MIB)
/* A device takes each element of a whole tile in one block of threads, so a few long ones would leave it idle. */
enum { FEW_ELEMENTS = 128, MOST_VALUES_FOR_FEW = 16384 };

static int digit_count(const Task *task)
{
    return quantile_first_shift(task->inputs[0]->info.type) / SIEVE_BITS + 1;
}

static Quantiling describe(const Task *task, QuantileStage stage)
{
    const Reduce *reduce = task->state;
    Quantiling work = {.question = reduce->question,
                       .stage = stage,
                       .input.type = task->inputs[0]->info.type,
                       .channels = reduce->channels};
    memcpy(work.reduced, reduce->reduced, sizeof work.reduced);
    return work;
}

static void locate_whole(const void *op, int rank, Tile *tile)
{
    const Task *task = op;
    tile->output = strips_at(&((const Reduce *)task->state)->sifting.blocks, rank, tile->index);
    tile->inputs[0] = reduce_domain(task, tile->output);
}

static void compute_whole(void *op, const Tile *tile, const View *inputs, const View *output)
{
    const Task *task = op;
    Quantiling work = describe(task, QUANTILE_WHOLE);
    work.input = inputs[0];
    work.output = *output;
    if (rect_is_empty(tile->inputs[0]))
        work.input = (View){.data = output->data, .type = inputs[0].type};
    DEVICE_CALL(task->context->device, quantile, &work);
}

static Rect block_at(const Task *task, int rank, int64_t tile)
{
    const Sifting *sifting = &((const Reduce *)task->state)->sifting;
    return strips_at(&sifting->blocks, sifting->together ? 0 : rank, tile / sifting->pieces / digit_count(task));
}

static Rect counted_by(const Task *task, int rank, Rect block)
{
    Rect domain = reduce_domain(task, block);
    bool together = ((const Reduce *)task->state)->sifting.together;
    return together ? rect_intersect(domain, band_owned(task->inputs[0], rank)) : domain;
}

static void locate_piece(const void *op, int rank, Tile *tile)
{
    const Task *task = op;
    const Sifting *sifting = &((const Reduce *)task->state)->sifting;
    Rect values = counted_by(task, rank, block_at(task, rank, tile->index));
    int64_t piece = tile->index % sifting->pieces;
    if (piece < grid_count(sifting->piece, values))
        tile->inputs[0] = tile->output = grid_piece(sifting->piece, values, piece);
}

static int64_t sieve_bytes(const Task *task, Rect block)
{
    return rect_pixels(block) * task->result->info.channels * (int64_t)sizeof(Sieve);
}

/* The scratch holds a block's sieves, and then its results. */
static Quantiling describe_round(const Task *task, QuantileStage stage, int64_t tile)
{
    const ArrayInfo *info = &task->result->info;
    int64_t round = tile / ((const Reduce *)task->state)->sifting.pieces % digit_count(task);
    Rect block = block_at(task, task->context->team->rank, tile);
    Quantiling work = describe(task, stage);
    work.sieves = (Sieve *)task->scratch.data;
    work.shift = quantile_first_shift(work.input.type) - (int)round * SIEVE_BITS;
    work.output = view_padded(task->scratch.data + sieve_bytes(task, block), info->type, info->channels, block);
    return work;
}

static void count_piece(void *op, const Tile *tile, const View *inputs, const View *output)
{
    (void)output;
    const Task *task = op;
    Quantiling work = describe_round(task, QUANTILE_COUNT, tile->index);
    work.input = inputs[0];
    DEVICE_CALL(task->context->device, quantile, &work);
}

/* One sum serves whole sieves, if only one rank gives what is not a count. */
static void add_up_sieves(const Task *task, const Quantiling *work)
{
    Context *context = task->context;
    int64_t bytes = sieve_bytes(task, work->output.rect), count = bytes / (int64_t)sizeof(Sieve);
    Sieve *sieves = host_allocate(bytes + count * (int64_t)sizeof(int64_t), context->error);
    task_download(task, sieves, work->sieves, bytes);
    if (team_agree(context->team, context->error)) {
        int64_t *beyond = (int64_t *)(sieves + count);
        for (int64_t i = 0; i < count; i++) {
            beyond[i] = (int64_t)(sieves[i].beyond ^ UINT64_C(1) << 63);
            sieves[i].beyond = 0;
            if (context->team->rank > 0)
                sieves[i].pursuit = (Pursuit){0};
        }
        team_reduce(context->team, REDUCE_SUM, (int64_t *)sieves, bytes / (int64_t)sizeof(int64_t));
        team_reduce(context->team, REDUCE_MAX, beyond, work->shift == 0 ? count : 0);
        for (int64_t i = 0; i < count; i++)
            sieves[i].beyond = (uint64_t)beyond[i] ^ UINT64_C(1) << 63;
        task_upload(task, work->sieves, sieves, bytes);
    }
    free(sieves);
}

static void deliver(const Task *task, const View *answers)
{
    Context *context = task->context;
    View own = view_part(answers, rect_intersect(answers->rect, band_owned(task->result, context->team->rank)));
    if (rect_is_empty(own.rect))
        return;
    DEVICE_CALL(context->device, join);
    if (task->result->store == STORE_DEVICE) {
        View to = view_part(&task->result->view, own.rect);
        DEVICE_CALL(context->device, copy, &to, &own);
    } else {
        band_write(task->result, context, &own);
    }
    DEVICE_CALL(context->device, join);
}

static void end_round(const Task *task, int64_t tile)
{
    Device *device = task->context->device;
    Quantiling work = describe_round(task, QUANTILE_NARROW, tile);
    if (rect_is_empty(work.output.rect))
        return;
    if (((const Reduce *)task->state)->sifting.together)
        add_up_sieves(task, &work);
    context_start_timer(task->context);
    DEVICE_CALL(device, quantile, &work);
    context_stop_timer(task->context);
    if (work.shift == 0)
        deliver(task, &work.output);
}

static bool advance(Task *task)
{
    const Sifting *sifting = &((const Reduce *)task->state)->sifting;
    int64_t tile = task->sweep.cursor;
    if (sifting->whole || tile == task->sweep.tile_count)
        return sweep_advance(&task->sweep, task->context);
    int64_t bytes = sieve_bytes(task, block_at(task, task->context->team->rank, tile));
    if (tile % (sifting->pieces * digit_count(task)) == 0 && bytes > 0)
        DEVICE_CALL(task->context->device, fill, task->scratch.data, 0, bytes);
    bool more = sweep_advance(&task->sweep, task->context);
    if ((tile + 1) % sifting->pieces == 0)
        end_round(task, tile);
    return more;
}

static void fit_rounds(Task *task, int64_t limit, int64_t pixels)
{
    Reduce *reduce = task->state;
    Sifting *sifting = &reduce->sifting;
    const ArrayInfo *info = &task->result->info;
    int64_t most = least(least(limit, MOST_SIEVE_BYTES) / (info->channels * (int64_t)sizeof(Sieve)), pixels);
    sifting->blocks = strips_fit(array_rect(info), sifting->together ? split_by_rows(1) : task->result->split, most);
    Grid grid = sifting->blocks.grid;
    Rect block = {.frames = grid.frames, .rows = grid.rows, .columns = grid.columns};
    Rect values = counted_by(task, 0, block);
    Rect of_one = {.frames = reduce->reduced[AXIS_FRAMES] ? values.frames : 1,
                   .rows = reduce->reduced[AXIS_ROWS] ? values.rows : 1,
                   .columns = reduce->reduced[AXIS_COLUMNS] ? values.columns : 1};
    Grid piece = grid_fit(of_one, pixels / rect_pixels(block));
    sifting->piece = (Grid){piece.frames * grid.frames, piece.rows * grid.rows, piece.columns * grid.columns};
    sifting->pieces = greatest(grid_count(piece, of_one), 1);
    task->scratch_bytes = sieve_bytes(task, block) + view_padded_bytes(info->type, info->channels, block);
    task->host_bytes = sifting->together ? 2 * sieve_bytes(task, block) : 0;
    int64_t tiles = strips_count(&sifting->blocks) * digit_count(task) * sifting->pieces;
    task_sweep(task, tiles, locate_piece, count_piece)->output = NULL;
}

static void fit(Task *task, int64_t limit)
{
    Reduce *reduce = task->state;
    Sifting *sifting = &reduce->sifting;
    const ArrayInfo *input = &task->inputs[0]->info, *result = &task->result->info;
    int64_t pixels = greatest(task_tile_pixels(task, limit, array_pixel_bytes(input)), 1);
    int64_t values = reduce->question.count, elements = rect_pixels(array_rect(result)) * result->channels;
    int64_t domain = rect_pixels(reduce_domain(task, (Rect){.frames = 1, .rows = 1, .columns = 1}));
    /* Values that take less room than their sieve are always kept whole, and fetched if that is less traffic. */
    bool small = values * type_size(input->type) <= (int64_t)sizeof(Sieve);
    sifting->together = reduce_crosses_ranks(task) && values > task->ranks * (int64_t)sizeof(Sieve);
    sifting->whole = small || (!sifting->together && domain <= pixels &&
                               values <= (elements < FEW_ELEMENTS ? MOST_VALUES_FOR_FEW : MOST_VALUES_AT_ONCE));
    if (sifting->whole) {
        int64_t block = least(pixels / greatest(domain, 1), limit / array_pixel_bytes(result));
        sifting->blocks = strips_fit(array_rect(result), task->result->split, block);
        task_sweep(task, strips_count(&sifting->blocks), locate_whole, compute_whole);
    } else {
        fit_rounds(task, limit, pixels);
    }
    task_reserve(task, &task->sweep, 1);
    reduce_reserve_verify(task, limit);
}

const Action QUANTILE_ACTION = {.fit = fit, .advance = advance, .verify = reduce_verify, .steady = true};
