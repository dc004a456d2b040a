#include "job/weights.h"
#include "ops/filter.h"

static bool read_weights_array(Recipe *recipe, FilterStep *step)
{
    step->weights_input = recipe->operand_count;
    const Operand *weights = recipe_operand(recipe, "weights");
    if (!weights)
        return false;
    if (weights->info->frames != 1 || weights->info->channels != 1)
        return section_refuse(recipe->section, "weights", "weights in [%s] must be a matrix, not %s",
                              recipe->section->name, array_shape_label(weights->info).text);
    return filter_set_window(recipe, &step->filter, "weights", weights->info->rows, weights->info->columns);
}

static bool prepare(Recipe *recipe)
{
    const Section *section = recipe->section;
    FilterStep *step = filter_prepare(recipe, FILTER_STENCIL, true);
    if (!step)
        return false;
    step->divisor = section_number(section, "divisor");
    if (step->divisor == 0 || !isfinite(step->divisor))
        return section_refuse(section, "divisor", "divisor in [%s] must be finite and not 0", section->name);
    if (!weights_are_written(section_text(section, "weights")))
        return read_weights_array(recipe, step);
    Weights weights;
    if (!weights_parse(&weights, section, "weights"))
        return false;
    step->weights = weights.values;
    return filter_set_window(recipe, &step->filter, "weights", weights.rows, weights.columns);
}

static const Key KEYS[] = {
    KEY_INPUT,
    {"weights", "ROW | ROW | ...", NULL, "numbers with | or a new line between rows, or an array; odd sides", true},
    {"divisor", "X", "1", "divides the weights", false},
    {0},
};

const Op OP_STENCIL = {
    .syntax = {"stencil", KEYS, FILTER_KEYS},
    .summary = "a weighted sum around each cell (correlation)",
    .example = "[noise]\nop = generate\nrows = 200\ncolumns = 300\n\n"
               "[soft]\nop = stencil\ninput = noise\nweights = 1 2 1 | 2 4 2 | 1 2 1\ndivisor = 16\noutput = soft.h5\n",
    .prepare = prepare,
};
