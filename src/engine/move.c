#include "engine/move.h"

static const Formula *copy_formula(const Stage *stage)
{
    (void)stage;
    static const Instruction COPY = {OPERATION_COPY, .terms = {{TERM_ARRAY}}};
    static const Formula FORMULA = {&COPY, 1, 1, .edges.kept = -1};
    return &FORMULA;
}

const TileOp COPY_TILES = {.locality = LOCALITY_AROUND, .formula = copy_formula};

static void crop_reach(const Stage *stage, Rect output, Rect *inputs)
{
    const Rect *part = stage->state;
    inputs[0] = output;
    inputs[0].frame += part->frame;
    inputs[0].row += part->row;
    inputs[0].column += part->column;
}

const TileOp CROP_TILES = {.locality = LOCALITY_SHIFTED, .reach = crop_reach};

bool conversion_clips(Type from, Type to)
{
    return !type_is_float(to) &&
           (type_is_float(from) || type_lowest(from) < type_lowest(to) || type_highest(from) > type_highest(to));
}

static void convert(const Stage *stage, const TileWork *work)
{
    (void)stage;
    DEVICE_CALL(work->device, convert, &work->output, &work->inputs[0], work->clipped);
}

const TileOp CONVERT_TILES = {.compute = convert, .formula = copy_formula};

void move_into_channels(Device *device, const View *to, int first_channel, const View *from)
{
    Rect rect = to->rect;
    int64_t size = type_size(to->type);
    Rearranging work = {.output = *to,
                        .first_channel = first_channel,
                        .channels = from->channels,
                        .rows = rect.rows,
                        .columns = rect.columns,
                        .input = from->data,
                        .channel_stride = size,
                        .digit_count = 3,
                        .digits = {{.length = rect.frames, .stride = from->frame_stride},
                                   {.length = rect.rows, .stride = from->pitch},
                                   {.length = rect.columns, .stride = from->channels * size}}};
    work.output.rect = (Rect){.frames = rect.frames, .rows = rect.rows, .columns = rect.columns};
    DEVICE_CALL(device, rearrange, &work);
}
