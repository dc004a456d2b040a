#include "engine/chain_task.h"

#include "engine/chain_tile.h"
#include "engine/chain_verify.h"
#include "engine/compile/chain_groups.h"

#include <stdlib.h>

/* The values within a chain take this much each: enough to fill a GPU, or to stay near a CPU's caches. */
#define GPU_VALUE_BYTES (128 * MIB)
#define THREAD_VALUE_BYTES (2 * MIB)
/* Tiles grow up to this for the sake of deep margins, or of compressed inputs. */
#define GROWN_TILE_BYTES (256 * MIB)
enum { MARGINS_IN_GROWN_TILE = 8 };

static void locate(const void *op, int rank, Tile *tile)
{
    const Chain *chain = op;
    Rect held[MAX_VALUES];
    tile->output = tiling_at(&chain->tiling, rank, tile->index);
    chain_reach(chain, tile->output, held);
    memcpy(tile->inputs, held, chain->input_count * sizeof *held);
    /* Ghost rows above the array reach from its end, and are found in place only under the tile's own numbers. */
    for (int i = 0; i < chain->input_count && tile->output.row < 0; i++)
        if (!rect_is_empty(held[i]))
            tile->inputs[i].row -= chain->tiling.strips.whole.rows;
}

static int64_t scratch_bytes(const void *op, const Tile *tile)
{
    const Chain *chain = op;
    return chain_tile_bytes(chain, chain->task->context->device, tile->output);
}

static void compute(void *op, const Tile *unused, const View *inputs, const View *output)
{
    (void)unused;
    const Chain *chain = op;
    const Task *task = chain->task;
    ChainTile tile = {.chain = chain, .device = task->context->device, .fixed = task->scratch.data, .counts = true};
    chain_tile_begin(&tile, inputs, output, task->sweep.scratch);
    for (int i = 0; i < chain->link_count; i++) {
        const Group *group = chain->groups ? &chain->groups[i] : NULL;
        if (group && group->links > 0) {
            group_run(group, &tile, &chain->links[i]);
            i += group->links - 1;
        } else {
            chain_tile_run(&tile, &chain->links[i]);
        }
    }
}

/* Sets the chain's margin. Returns that of its inputs on the device whose halos must travel, in rows. */
static int64_t measure_margins(Chain *chain, Rect part)
{
    chain->margin = (Margin){0};
    if (!locality_has_margin(chain_last(chain)->stage->op->locality))
        return 0;
    Rect held[MAX_VALUES];
    int64_t on_device = 0;
    chain_reach(chain, grid_middle((Grid){1, 1, 1}, part), held);
    for (int i = 0; i < chain->input_count + chain->link_count; i++) {
        chain->margin.frames = greatest(chain->margin.frames, held[i].frames - 1);
        chain->margin.rows = greatest(chain->margin.rows, held[i].rows - 1);
        chain->margin.columns = greatest(chain->margin.columns, held[i].columns - 1);
        if (i < chain->input_count && chain->values[i].band->store == STORE_DEVICE &&
            chain->values[i].band->filled_ghost_rows == 0)
            on_device = greatest(on_device, held[i].rows - 1);
    }
    return on_device;
}

static int64_t widest_pixel(const Chain *chain)
{
    int64_t bytes = 1;
    for (int i = 0; i < chain->input_count + chain->link_count; i++)
        bytes = greatest(bytes, array_pixel_bytes(&chain->values[i].band->info));
    for (int i = 0; i < chain->link_count; i++)
        bytes = greatest(bytes, chain->links[i].stage->pixel_bytes);
    return bytes;
}

static int64_t tile_pixels(const Chain *chain, Rect part, int64_t limit)
{
    const Context *context = chain->task->context;
    int64_t pixel_bytes = widest_pixel(chain), usual = task_tile_pixels(chain->task, limit, pixel_bytes);
    if (chain->link_count > 1) {
        int64_t bytes = device_is_gpu(context->device) ? GPU_VALUE_BYTES : THREAD_VALUE_BYTES * context->most_threads;
        usual = least(usual, bytes / pixel_bytes);
    }
    int64_t wanted = MARGINS_IN_GROWN_TILE * chain->margin.rows * part.columns;
    wanted = (int64_t)fmin((double)greatest(wanted, part.columns * (chain->margin.frames > 0)) *
                               (double)greatest(MARGINS_IN_GROWN_TILE * chain->margin.frames, 1),
                           GROWN_TILE_BYTES);
    /* The chunks of one tile are inflated side by side, up to half a cache of them. */
    for (int i = 0; i < chain->input_count; i++) {
        const Source *source = band_compressed_source(chain->values[i].band);
        if (source)
            wanted = greatest(wanted, source->cache_bytes / 2 / array_pixel_bytes(&source->info));
    }
    return greatest(usual, least(wanted, least(limit, GROWN_TILE_BYTES) / pixel_bytes));
}

static Tiling choose_for_copy(const Chain *chain, Rect part, int64_t limit)
{
    const Band *input = chain->values[0].band, *result = chain_last(chain)->stage->result;
    int64_t pixel_bytes = array_pixel_bytes(&result->info), pixels = task_tile_pixels(chain->task, limit, pixel_bytes);
    if (band_is_sequential(input))
        return tiling_in_order(part, result->split, pixels);
    const Source *source = band_compressed_source(input);
    if (source && !rect_is_empty(part)) {
        int64_t fitting = limit / pixel_bytes / source->chunk.frames / source->chunk.rows / source->chunk.columns;
        Rect held[MAX_VALUES];
        chain_reach(chain, part, held);
        /* One chunk may be more than the device can take. The cache then holds what strips need, if it can. */
        if (fitting > 0 || result->store == STORE_DEVICE)
            return tiling_of_chunks(held[0], result->split, source->chunk,
                                    least(source->cache_bytes / source->chunk_bytes, fitting));
    }
    return tiling_of_strips(strips_fit(part, result->split, pixels));
}

static Tiling choose_for_computing(Chain *chain, Rect part, int64_t limit)
{
    const Stage *last = chain_last(chain)->stage;
    int64_t margin_on_device = measure_margins(chain, part);
    Strips strips = {.whole = part, .split = last->result->split};
    int64_t pixels = tile_pixels(chain, part, limit);
    strips.grid = tiling_choose_grid(part, strips.split, pixels, chain->margin);
    if (last->op->shape_tiles)
        last->op->shape_tiles(last, pixels, &strips.grid);
    /* To keep to the blocks, tiles start at multiples of their size wherever a band does. */
    Grid blocks = last->op->blocks ? last->op->blocks(last) : (Grid){1, 1, 1};
    if (blocks.frames * blocks.rows * blocks.columns > 1 && !rect_is_empty(part))
        return tiling_of_chunks(part, strips.split, strips.grid, 1);
    return tiling_with_edges(strips, divide_up(margin_on_device, 2));
}

void chain_fit(Chain *chain, Task *task, Rect part, int64_t limit)
{
    bool copies = chain_only_copies(chain);
    chain->task = task;
    chain->margin = (Margin){0};
    chain->tiling = copies ? choose_for_copy(chain, part, limit) : choose_for_computing(chain, part, limit);
    task->sweep = (Sweep){.input_count = chain->input_count,
                          .output = chain_last(chain)->stage->result,
                          .tile_count = chain->tiling.count,
                          .locate = locate,
                          .compute = copies ? NULL : compute,
                          .scratch_bytes = copies ? NULL : scratch_bytes,
                          .op = chain};
    for (int i = 0; i < chain->input_count; i++)
        task->sweep.inputs[i] = chain->values[i].band;
}

void chain_reserve(const Chain *chain, int64_t times)
{
    Task *task = chain->task;
    task_reserve(task, &task->sweep, times);
    task->scratch_bytes = greatest(task->scratch_bytes, chain->fixed_bytes);
    task->host_bytes = greatest(task->host_bytes, chain->fixed_bytes);
    if (task->context->verify)
        chain_reserve_verify(chain);
}

static void make_constants(Chain *chain)
{
    Task *task = chain->task;
    Context *context = task->context;
    if (chain->fixed_bytes == 0)
        return;
    chain->host_fixed = host_allocate(chain->fixed_bytes, context->error);
    for (const Link *link = chain->links; link <= chain_last(chain); link++)
        if (link->stage->op->make_constants && team_agree(context->team, context->error)) {
            link->stage->op->make_constants(link->stage, context, chain->host_fixed + link->constants_at);
            error_blame_step(context->error, link->stage->name);
        }
    task_upload(task, task->scratch.data, chain->host_fixed, chain->fixed_bytes);
}

void chain_begin(Chain *chain)
{
    make_constants(chain);
    /* A failure may have left a stencil without its weights, on some ranks. */
    Context *context = chain->task->context;
    if (context->compiling != COMPILE_NEVER && chain->link_count > chain_only_copies(chain) &&
        team_agree(context->team, context->error))
        chain->groups = groups_make(chain, (double)chain->task->runs, context);
}

void chain_count_clipped(const Chain *chain)
{
    int64_t counts[MAX_STAGES] = {0};
    bool clips = false;
    for (int i = 0; i < chain->link_count; i++)
        clips |= chain->links[i].stage->clips;
    if (!clips)
        return;
    task_download(chain->task, counts, chain->task->scratch.data, chain->link_count * (int64_t)sizeof *counts);
    DEVICE_CALL(chain->task->context->device, fill, chain->task->scratch.data, 0,
                chain->link_count * (int64_t)sizeof *counts);
    team_reduce(chain->task->context->team, REDUCE_SUM, counts, chain->link_count);
    for (int i = 0; i < chain->link_count; i++)
        *chain->links[i].stage->clipped += counts[i];
}

void chain_end(Chain *chain)
{
    chain_count_clipped(chain);
    free(chain->host_fixed);
    free(chain->groups);
    chain->host_fixed = NULL;
    chain->groups = NULL;
}

static void fit(Task *task, int64_t limit)
{
    task->doing = chain_only_copies(task->chain) ? "copying" : NULL;
    chain_fit(task->chain, task, array_rect(&task->result->info), limit);
    chain_reserve(task->chain, 1);
}

static void begin(Task *task)
{
    chain_begin(task->chain);
    task_start_sweep(task);
}

static void verify(Task *task)
{
    chain_verify(task->chain);
}

static void end(Task *task)
{
    chain_end(task->chain);
}

const Action CHAIN_ACTION = {.fit = fit, .begin = begin, .verify = verify, .end = end};
