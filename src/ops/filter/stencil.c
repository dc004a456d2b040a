#include "job/weights.h"
#include "ops/align.h"
#include "ops/filter/filter.h"

/* Returns the array's place among the operands, or 0. One that needs float64 makes the step work in it. */
static int add_array(StepBuilder *builder, const char *key)
{
    const Operand *operand = builder_operand(builder, key);
    if (operand && type_as_float(operand->type) == TYPE_FLOAT64)
        builder->result.type = builder->operands[0].type = TYPE_FLOAT64;
    return operand ? builder->operand_count - 1 : 0;
}

static bool set_window(StepBuilder *builder, FilterStep *step, int64_t rows, int64_t columns)
{
    bool turns = filter_runs_along(builder, rows == 1 && columns > 1);
    return filter_set_window(builder, &step->filter, "weights", turns ? columns : rows, turns ? 1 : columns);
}

static bool read_weights(StepBuilder *builder, FilterStep *step)
{
    const Section *section = builder->section;
    if (weights_are_written(section_text(section, "weights"))) {
        Weights weights;
        if (!weights_parse(&weights, section, "weights"))
            return false;
        step->weights = weights.values;
        return set_window(builder, step, weights.rows, weights.columns);
    }
    step->weights_input = add_array(builder, "weights");
    if (!step->weights_input)
        return false;
    builder->task.stage.whole_inputs = 1U << step->weights_input;
    const ArrayInfo *info = builder->operands[step->weights_input].info;
    if (info->frames != 1 || info->channels != 1)
        return section_refuse(section, "weights", "weights in [%s] must be a matrix, not %s", section->name,
                              array_shape_label(info).text);
    return set_window(builder, step, info->rows, info->columns);
}

static bool read_source(StepBuilder *builder, FilterStep *step)
{
    const Section *section = builder->section;
    if (!section_entry(section, "source"))
        return true;
    step->source_input = add_array(builder, "source");
    if (!step->source_input)
        return false;
    Operand *source = &builder->operands[step->source_input];
    if (!align_operand_to(builder, "source", source, &builder->result))
        return false;
    ArrayInfo each = *source->info;
    each.frames = each.frames == 1 ? builder->result.frames : each.frames;
    source->type = builder->result.type;
    if (!array_same_extent(&each, &builder->result))
        return section_refuse(section, "source",
                              "source in [%s] is %s, and must be like the input (%s) or one frame of it", section->name,
                              array_shape_label(source->info).text, array_shape_label(&builder->result).text);
    align_check_coordinates(builder, &builder->result, source->info);
    return true;
}

static bool prepare(StepBuilder *builder)
{
    const Section *section = builder->section;
    FilterStep *step = filter_prepare(builder, FILTER_STENCIL);
    if (!step)
        return false;
    step->divisor = section_number(section, "divisor");
    if (step->divisor == 0 || !isfinite(step->divisor))
        return section_refuse(section, "divisor", "divisor in [%s] must be finite and not 0", section->name);
    return read_weights(builder, step) && read_source(builder, step);
}

static const Key KEYS[] = {
    KEY_INPUT,
    {"weights", "ROW | ROW | ... or ARRAY", NULL, "numbers with | or a new line between rows, or an array; odd sides",
     true},
    {"divisor", "X", "1", "divides the weights", false},
    {"source", "ARRAY", NULL, "is added after each iteration", false},
    {0},
};

const Op OP_STENCIL = {
    .syntax = {"stencil", KEYS, FILTER_KEYS},
    .summary = "a weighted sum around each cell (correlation)",
    .example = FILTER_EXAMPLE("stencil", "weights = 1 2 1 | 2 4 2 | 1 2 1\ndivisor = 16\n"),
    .prepare = prepare,
};
