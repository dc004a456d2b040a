#include "engine/move.h"
#include "ops/op.h"

static void reach(const Stage *stage, Rect output, Rect *inputs)
{
    (void)stage;
    inputs[0] = rect_transposed(output);
}

static void compute(const Stage *stage, const TileWork *work)
{
    (void)stage;
    DEVICE_CALL(work->device, transpose, &work->output, &work->inputs[0]);
}

/* Tiles that are nearly square read and write long runs on both sides. */
static void shape_tiles(const Stage *stage, Grid *grid)
{
    Rect band = band_owned(stage->result, 0);
    while (2 * grid->rows <= grid->columns && grid->rows < band.rows) {
        grid->rows = least(2 * grid->rows, band.rows);
        grid->columns = divide_up(grid->columns, 2);
    }
}

static bool prepare(StepBuilder *builder)
{
    static const TileOp TILES = {
        .locality = LOCALITY_ELSEWHERE, .reach = reach, .compute = compute, .shape_tiles = shape_tiles};
    const Operand *input = builder_operand(builder, "input");
    if (!input)
        return false;
    ArrayInfo info = *input->info;
    bool turns = layout_has_columns(info.layout); /* as in NumPy, one dimension stays as it is */
    if (turns) {
        info.rows = input->info->columns;
        info.columns = input->info->rows;
    }
    return builder_set_tile_op(builder, turns ? &TILES : &COPY_TILES, 0) &&
           builder_set_result(builder, &info, info.type);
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
