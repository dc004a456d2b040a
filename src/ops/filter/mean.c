#include "ops/filter/filter.h"

static bool prepare(StepBuilder *builder)
{
    FilterStep *step = filter_prepare(builder, FILTER_MEAN);
    if (!step)
        return false;
    step->filter.round_down = section_is(builder->section, "round", "down");
    if (type_is_float(builder->result.type))
        builder_warn_unused(builder, "round", "to a mean of integers");
    return filter_read_size(builder, &step->filter);
}

static const Key KEYS[] = {
    KEY_INPUT,
    KEY_SIZE,
    {"round", "nearest down", "nearest", "how the exact mean of integers is rounded", false},
    {0},
};

const Op OP_MEAN = {
    .syntax = {"mean", KEYS, FILTER_KEYS},
    .summary = "the mean of a box around each cell",
    .example = FILTER_EXAMPLE("mean", "size = 5x9\n"),
    .prepare = prepare,
};
