/*
 * Tallies over some frame axes, where the input lies. Each frame of the result has a series of the input's frames, and
 * takes the tiles that a stack of just those would.
 */
#include "ops/reduce/state.h"

static void locate(const void *op, int rank, Tile *tile)
{
    const Reduce *reduce = op;
    int64_t index = tile->index, frame = index / reduce->first_sweep.tile_count;
    tile->index %= reduce->first_sweep.tile_count;
    reduce->first_sweep.locate(reduce->first_sweep.op, rank, tile);
    tile->index = index;
    tile->output.frame = frame;
    tile->inputs[0] = series_in_input(reduce->series, frame, tile->inputs[0]);
}

static void compute(void *op, const Tile *tile, const View *inputs, const View *output)
{
    const Reduce *reduce = op;
    Tile first = *tile;
    View from = inputs[0], to = *output;
    first.index %= reduce->first_sweep.tile_count;
    first.output.frame = to.rect.frame = 0;
    first.inputs[0] = from.rect = series_from_input(reduce->series, from.rect);
    from.frame_stride *= reduce->series.spacing;
    reduce->first_sweep.compute(reduce->first_sweep.op, &first, &from, &to);
}

static void fit(Task *task, int64_t limit)
{
    Reduce *reduce = task->state;
    reduce->first_input = *task->inputs[0];
    reduce->first_input.info.frames = reduce->series.length;
    reduce->first_result = *task->result;
    reduce->first_result.info.frames = 1;
    reduce->level_count = 0;
    Level *level = tallies_add_last_level(task, &reduce->first_input, &reduce->first_result);
    /* The frames between those of a series would be fetched too. */
    level->single_frames = reduce->series.spacing > 1 && task->inputs[0]->store != STORE_DEVICE;
    task->scratch_bytes = level_fit(level, limit);
    reduce->first_sweep = level_sweep(level);
    task_sweep(task, reduce->first_sweep.tile_count * task->result->info.frames, locate, compute)->op = reduce;
    task_reserve(task, &task->sweep, 1);
    reduce_reserve_verify(task, limit);
}

const Action SERIES_ACTION = {.fit = fit, .verify = reduce_verify, .steady = true, .needs_row_bands = true};
