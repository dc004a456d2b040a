#include "ops/filter/window.h"

/* Across frames, integers are summed in float64. With no more cells, those of int32 still give the exact mean. */
enum { MOST_INT32_CELLS = 1 << 21 };

static bool prepare(StepBuilder *builder)
{
    FilterStep *step = filter_prepare(builder, FILTER_MEAN, false);
    if (!step)
        return false;
    step->filter.round_down = section_is(builder->section, "round", "down");
    if (type_is_float(builder->result.type))
        builder_warn_unused(builder, "round", "to a mean of integers");
    Filter *filter = &step->filter;
    filter_read_nan(builder, filter);
    if (!window_read_size(builder, step))
        return false;
    if (builder->result.type == TYPE_INT32 && filter->z.side > 1 && filter_cells(filter) > MOST_INT32_CELLS)
        return section_refuse(builder->section, "size",
                              "a mean of int32 across frames takes at most 2^21 cells; give [%s] dtype = float64",
                              builder->section->name);
    return window_read_origin(builder, filter);
}

static const Key KEYS[] = {
    KEY_INPUT,
    KEY_SIZE,
    KEY_ORIGIN,
    KEY_NAN,
    {"round", "nearest down", "nearest", "how the exact mean of integers is rounded", false},
    {0},
};

const Op OP_MEAN = {
    .syntax = {"mean", KEYS, FILTER_KEYS},
    .summary = "the mean of a box around each cell",
    .example = FILTER_EXAMPLE("mean", "size = 5x9\n"),
    .prepare = prepare,
};
