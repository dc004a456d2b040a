#include "engine/move.h"
#include "engine/sample.h"
#include "ops/op.h"

static void reach(const Task *task, Tile *tile)
{
    (void)task;
    tile->inputs[0] = rect_transposed(tile->output);
}

static void locate(const void *op, int rank, Tile *tile)
{
    tile->output = strips_at(((const Task *)op)->state, rank, tile->index);
    reach(op, tile);
}

static void compute(void *op, const Tile *tile, const View *inputs, const View *output)
{
    (void)tile;
    DEVICE_CALL(((const Task *)op)->context->device, transpose, output, &inputs[0]);
}

static void fit(Task *task, int64_t limit)
{
    Strips *strips = task->state;
    *strips = task_strips(task, limit);
    /* Tiles that are nearly square read and write long runs on both sides. */
    Grid *grid = &strips->grid;
    Rect band = band_owned(task->result, 0);
    while (2 * grid->rows <= grid->columns && grid->rows < band.rows) {
        grid->rows = least(2 * grid->rows, band.rows);
        grid->columns = divide_up(grid->columns, 2);
    }
    task_reserve(task, task_sweep(task, strips_count(strips), locate, compute), 1);
}

static bool prepare(StepBuilder *builder)
{
    static const Sampler SAMPLER = {reach, sample_copy};
    static const Action ACTION = {.fit = fit, .sampler = &SAMPLER};
    const Operand *input = builder_operand(builder, "input");
    if (!input || !builder_set_action(builder, &ACTION, sizeof(Strips)))
        return false;
    ArrayInfo info = *input->info;
    if (!layout_has_columns(info.layout)) /* as in NumPy, one dimension stays as it is */
        return task_move(&builder->task, (Rect){0}, builder->arena) && builder_set_result(builder, &info, info.type);
    info.rows = input->info->columns;
    info.columns = input->info->rows;
    return builder_set_result(builder, &info, info.type);
}

static const Key KEYS[] = {
    KEY_INPUT,
    {0},
};

const Op OP_TRANSPOSE = {
    .syntax = {"transpose", KEYS, NULL},
    .summary = "swap rows and columns",
    .example = "[wide]\nop = generate\nrows = 3\ncolumns = 5\npattern = ramp\n\n"
               "[tall]\nop = transpose\ninput = wide\noutput = tall.h5\n",
    .prepare = prepare,
};
