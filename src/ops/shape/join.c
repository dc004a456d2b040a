/* join: arrays end to end. Files that follow each other in the list are one input, and need no task of their own. */
#include "core/joining.h"
#include "engine/move.h"
#include "ops/op.h"

typedef struct Join {
    Axis along;
    int64_t starts[MAX_INPUTS + 1];
} Join;

static Rect part_of_input(const Join *join, int input, Rect output)
{
    return rect_intersect(output, joining_rect(join->along, output, join->starts[input], join->starts[input + 1]));
}

static void reach(const Stage *stage, Rect output, Rect *inputs)
{
    const Join *join = stage->state;
    for (int i = 0; i < stage->input_count; i++) {
        Rect part = part_of_input(join, i, output);
        inputs[i] = rect_is_empty(part) ? (Rect){0} : joining_moved(join->along, part, join->starts[i]);
    }
}

static void compute(const Stage *stage, const TileWork *work)
{
    const Join *join = stage->state;
    for (int i = 0; i < stage->input_count; i++) {
        if (rect_is_empty(work->inputs[i].rect))
            continue;
        View to = view_part(&work->output, part_of_input(join, i, work->output.rect));
        if (join->along == AXIS_CHANNELS)
            move_into_channels(work->device, &to, (int)join->starts[i], &work->inputs[i]);
        else
            DEVICE_CALL(work->device, move, &to, &work->inputs[i]);
    }
}

static void reference(const Stage *stage, const TileWork *work)
{
    const Join *join = stage->state;
    for (int i = 0; i < stage->input_count; i++) {
        const View *from = &work->inputs[i];
        View to = view_part(&work->output, part_of_input(join, i, work->output.rect));
        int64_t first = join->along == AXIS_CHANNELS ? join->starts[i] : 0;
        for (int64_t k = 0; k < rect_pixels(from->rect) * from->channels; k++)
            element_store(to.data, to.type, k / from->channels * to.channels + first + k % from->channels,
                          element_load(from->data, from->type, k));
    }
}

/* The operands are the parts. */
static bool prepare_parts(StepBuilder *builder, Axis along)
{
    static const TileOp TILES = {
        .locality = LOCALITY_ELSEWHERE, .reach = reach, .compute = compute, .reference = reference};
    const Section *section = builder->section;
    Join *join = builder_set_tile_op(builder, &TILES, sizeof *join);
    if (!join)
        return false;
    Joining joining = {join->along = along, builder->arena};
    for (int i = 0; i < builder->operand_count; i++) {
        const ArrayInfo *part = builder->operands[i].info;
        if (!joining_add(&joining, part))
            return section_refuse(section, "inputs", "[%s] cannot join %s to %s along %s", section->name,
                                  array_shape_label(part).text, array_shape_label(&joining.first).text,
                                  section_word(section, "along"));
        join->starts[i + 1] = joining.length;
    }
    ArrayInfo result;
    const char *objection = joining_end(&joining, &result);
    if (objection)
        return section_refuse(section, "inputs", "[%s] would have %s", section->name, objection);
    if (joining.differs)
        log_warning(builder->log,
                    "%s: the coordinate %.40s of the inputs of [%s] does not go together, and is left out",
                    section_origin(section, "inputs"), joining.differs, section->name);
    for (int i = 0; i < builder->operand_count; i++)
        builder->operands[i].type = result.type;
    builder->task.streams = true;
    return builder_set_result(builder, &result, result.type);
}

/* A task has only so many inputs. */
static bool join_so_far(StepBuilder *builder, Axis along)
{
    StepBuilder inner = builder_inner(builder);
    for (int i = 0; i < builder->operand_count; i++)
        builder_add_band(&inner, builder->operands[i].band);
    builder->operand_count = 0;
    return prepare_parts(&inner, along) && builder_add_band(builder, inner.add_inner(&inner));
}

static bool prepare(StepBuilder *builder)
{
    Axis along = axis_named(section_word(builder->section, "along"));
    bool of_vectors = true;
    for (int item = 0; item < section_entry(builder->section, "inputs")->item_count;) {
        if (!error_ok(builder->arena->error) || (builder->operand_count == MAX_INPUTS && !join_so_far(builder, along)))
            return false;
        const Operand *part = builder_add_band(builder, builder->find_joined(builder, "inputs", &item, along));
        if (!part)
            return false;
        const Source *files = part->band->source;
        of_vectors &= !layout_has_columns(part->info->layout) || (files && files->joins_vectors);
    }
    builder->unstacks = of_vectors && along == AXIS_FRAMES;
    builder->unstacked = AXIS_COLUMNS;
    const Operand *first = &builder->operands[0];
    if (builder->operand_count > 1 || !first->band->source || !first->band->source->is_joined ||
        first->band->source->along != along)
        return prepare_parts(builder, along);
    builder->is_its_input = !builder->unstacks;
    return builder_set_tile_op(builder, &COPY_TILES, 0) && builder_set_result(builder, first->info, first->type);
}

static const Key KEYS[] = {
    {"inputs", FORM_ARRAYS, NULL, "earlier steps, files, and patterns such as frames/*.tif", true},
    {"along", "frames rows columns channels", "frames", "the axis that grows", false},
    {0},
};

const Op OP_JOIN = {
    .syntax = {"join", KEYS, NULL},
    .summary = "put arrays or files end to end",
    .example = "[dark]\nop = generate\nrows = 20\ncolumns = 30\npattern = normal\n\n"
               "[light]\nop = eval\nformula = dark + 10\n\n"
               "[both]\nop = join\ninputs = dark, light\noutput = both.tif\n",
    .prepare = prepare,
};
