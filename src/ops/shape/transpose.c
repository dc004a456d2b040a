#include "ops/dimensions.h"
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
static void shape_tiles(const Stage *stage, int64_t pixels, Grid *grid)
{
    (void)pixels;
    Rect band = band_owned(stage->result, 0);
    while (2 * grid->rows <= grid->columns && grid->rows < band.rows) {
        grid->rows = least(2 * grid->rows, band.rows);
        grid->columns = divide_up(grid->columns, 2);
    }
}

static bool read_order(const Section *section, const Axes *axes, int *order)
{
    const Entry *entry = section_entry(section, "axes");
    bool named[MAX_AXES] = {false};
    int count = 0;
    for (int i = 0; i < entry->item_count; i++) {
        Dimensions found = dimensions_find(section, "axes", axes, entry->items[i]);
        if (found.count == 0)
            return false;
        for (int index = found.first; index < found.first + found.count; index++) {
            if (named[index])
                return section_refuse(section, "axes", "axes in [%s] names %.80s twice", section->name,
                                      found.count > 1 ? axes_name(axes, index).text : entry->items[i]);
            named[index] = true;
            order[count++] = index;
        }
    }
    /* Channels that are not named stay last. */
    for (int index = 0; index < axes->count - axes->has_channels; index++)
        if (!named[index]) {
            int frames = axes_frame_count(axes);
            bool by_word = !axes->list[index].name && (index >= frames || frames == 1);
            return section_refuse(section, "axes", "axes in [%s] leaves out %s", section->name,
                                  by_word ? axis_word(AXIS_ROWS + index - frames) : axes_name(axes, index).text);
        }
    return true;
}

static bool prepare(StepBuilder *builder)
{
    static const TileOp TILES = {
        .locality = LOCALITY_ELSEWHERE, .reach = reach, .compute = compute, .shape_tiles = shape_tiles};
    const Operand *input = builder_operand(builder, "input");
    if (!input)
        return false;
    ArrayInfo info = *input->info;
    const Axes before = array_axes(&info);
    int rows = axes_frame_count(&before), order[MAX_AXES], swapped[MAX_AXES];
    for (int i = 0; i < MAX_AXES; i++)
        order[i] = swapped[i] = i;
    bool turns = layout_has_columns(info.layout); /* as in NumPy, one dimension stays as it is */
    if (turns) {
        swapped[rows] = rows + 1;
        swapped[rows + 1] = rows;
    }
    if (!section_entry(builder->section, "axes"))
        memcpy(order, swapped, sizeof order);
    else if (!read_order(builder->section, &before, order))
        return false;

    Axes axes = before;
    for (int i = 0; i < axes.count; i++)
        axes.list[i] = before.list[order[i]];
    axes.has_channels = before.has_channels && order[axes.count - 1] == axes.count - 1;
    if (!builder_give_axes(builder, "axes", &info, &axes))
        return false;
    info.alpha &= axes.has_channels;
    int last = axes_frame_count(&axes);
    if (order[last] != rows || order[last + 1] != rows + 1)
        builder_drop_orientation(builder, &info);
    if (turns && memcmp(order, swapped, sizeof order) == 0)
        return builder_set_tile_op(builder, &TILES, 0) && builder_set_result(builder, &info, info.type);
    Rearrangement rearrangement = rearrangement_of(&before);
    rearrangement_permute(&rearrangement, order);
    return builder_rearrange(builder, &rearrangement, &info);
}

static const Key KEYS[] = {
    KEY_INPUT,
    {"axes", "AXIS, ...", NULL, "the new order, of frames, rows, columns and channels or of names of dimensions",
     false},
    {0},
};

const Op OP_TRANSPOSE = {
    .syntax = {"transpose", KEYS, NULL},
    .summary = "swap rows and columns, or put the axes in any order",
    .example = "[wide]\nop = generate\nrows = 3\ncolumns = 5\npattern = ramp\n\n"
               "[tall]\nop = transpose\ninput = wide\noutput = tall.h5\n",
    .prepare = prepare,
};
