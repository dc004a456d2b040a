/* median, erode and dilate. */
#include "ops/filter/filter.h"

static bool prepare_kind(StepBuilder *builder, FilterKind kind)
{
    FilterStep *step = filter_prepare(builder, kind);
    return step && filter_read_size(builder, &step->filter);
}

static bool prepare_median(StepBuilder *builder)
{
    return prepare_kind(builder, FILTER_MEDIAN);
}

static bool prepare_erode(StepBuilder *builder)
{
    return prepare_kind(builder, FILTER_ERODE);
}

static bool prepare_dilate(StepBuilder *builder)
{
    return prepare_kind(builder, FILTER_DILATE);
}

static const Key KEYS[] = {
    KEY_INPUT,
    KEY_SIZE,
    {0},
};

const Op OP_MEDIAN = {
    .syntax = {"median", KEYS, FILTER_KEYS},
    .summary = "the median of a box around each cell",
    .example = FILTER_EXAMPLE("median", "size = 5\n"),
    .prepare = prepare_median,
};

const Op OP_ERODE = {
    .syntax = {"erode", KEYS, FILTER_KEYS},
    .summary = "the least of a box around each cell",
    .example = FILTER_EXAMPLE("erode", "size = 3x7\n"),
    .prepare = prepare_erode,
};

const Op OP_DILATE = {
    .syntax = {"dilate", KEYS, FILTER_KEYS},
    .summary = "the greatest of a box around each cell",
    .example = FILTER_EXAMPLE("dilate", "iterations = 2\n"),
    .prepare = prepare_dilate,
};
