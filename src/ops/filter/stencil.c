#include "ops/align.h"
#include "ops/filter/blocks.h"
#include "ops/filter/window.h"

/* From so many weights on, the transforms are several times faster. Below so many operations, that does not matter. */
#define FOURIER_TAPS 3000
#define FOURIER_OPERATIONS 1e9

/* An array that needs float64 makes the step work in it. */
static void widen_for(StepBuilder *builder, int operand)
{
    if (type_as_float(builder->operands[operand].type) == TYPE_FLOAT64)
        builder->result.type = builder->operands[0].type = TYPE_FLOAT64;
}

static bool read_weights(StepBuilder *builder, FilterStep *step)
{
    Filter *filter = &step->filter;
    if (!window_read_cells(builder, step, "weights") || !window_read_origin(builder, filter))
        return false;
    widen_for(builder, step->cells_input);
    step->flips = section_flag(builder->section, "flip");
    for (int d = 0; d < DIRECTIONS && step->flips; d++)
        filter->along[d].before = window_after(filter->along[d]);
    return error_ok(builder->arena->error);
}

static void suggest_fourier(const StepBuilder *builder, const FilterStep *step)
{
    int taps = 0;
    for (int i = 0; i < filter_cells(&step->filter); i++)
        taps += !step->cells || step->cells[i] != 0;
    if (taps >= FOURIER_TAPS && taps * builder->task.work.amount >= FOURIER_OPERATIONS &&
        !section_entry(builder->section, "method"))
        log_note(
            builder->log,
            "[%s] has %d weights; unless most are 0, method = fft would be several times faster, with other rounding",
            builder->section->name, taps);
}

static bool read_source(StepBuilder *builder, FilterStep *step)
{
    const Section *section = builder->section;
    if (!section_entry(section, "source"))
        return true;
    Operand *source = builder_operand(builder, "source");
    if (!source)
        return false;
    step->source_input = builder->operand_count - 1;
    widen_for(builder, step->source_input);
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
    FilterStep *step = filter_prepare(builder, FILTER_STENCIL, true);
    if (!step)
        return false;
    step->divisor = section_number(section, "divisor");
    if (step->divisor == 0 || !isfinite(step->divisor))
        return section_refuse(section, "divisor", "divisor in [%s] must be finite and not 0", section->name);
    if (!read_weights(builder, step) || !read_source(builder, step))
        return false;
    suggest_fourier(builder, step);
    return !step->by_fourier || blocks_choose(builder, step);
}

static const Key KEYS[] = {
    KEY_INPUT,
    {"weights", "ROW | ROW | ... or ARRAY", NULL, "numbers with | or a new line between rows, or a matrix or a stack",
     true},
    KEY_ORIGIN,
    {"flip", FORM_FLAG, "no", "reverse the weights, which makes it a convolution", false},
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
