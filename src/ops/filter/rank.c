/* median, percentile, erode and dilate. */
#include "ops/filter/window.h"

/* Without `size`, disk is the name of a step like any other. */
static bool read_window(StepBuilder *builder, FilterStep *step)
{
    const Section *section = builder->section;
    const char *footprint = section_text(section, "footprint");
    bool sized = section_entry(section, "size"), is_disk = footprint && text_same(footprint, "disk");
    step->filter.has_footprint = footprint != NULL;
    if (!footprint || (is_disk && sized))
        return window_read_size(builder, step);
    if (sized)
        return section_refuse(section, "size",
                              "[%s] has both size and a footprint of its own size; only footprint = disk takes one, "
                              "and is a ball with three sides",
                              section->name);
    if (is_disk && !builder->has_step(builder, footprint))
        return section_refuse(section, "footprint", "footprint = disk in [%s] needs size, its width in cells",
                              section->name);
    if (!window_read_cells(builder, step, "footprint"))
        return false;
    bool has_cells = !step->cells;
    for (int i = 0; i < filter_cells(&step->filter) && !has_cells; i++)
        has_cells = step->cells[i] != 0;
    return has_cells || section_refuse(section, "footprint", "the footprint of [%s] is all zeros", section->name);
}

static bool prepare_kind(StepBuilder *builder, FilterKind kind, double percentile)
{
    FilterStep *step = filter_prepare(builder, kind, false);
    if (!step)
        return false;
    step->filter.percentile = percentile;
    filter_read_nan(builder, &step->filter);
    return read_window(builder, step) && window_read_origin(builder, &step->filter);
}

static bool prepare_median(StepBuilder *builder)
{
    return prepare_kind(builder, FILTER_PERCENTILE, 50);
}

static bool prepare_percentile(StepBuilder *builder)
{
    const Section *section = builder->section;
    double percentile = section_number(section, "percentile");
    if (!(percentile >= -100 && percentile <= 100))
        return section_refuse(section, "percentile",
                              "percentile in [%s] must be from 0 to 100, or down to -100 to count from the top",
                              section->name);
    percentile += percentile < 0 ? 100 : 0;
    FilterKind kind = percentile == 0 ? FILTER_ERODE : percentile == 100 ? FILTER_DILATE : FILTER_PERCENTILE;
    return prepare_kind(builder, kind, percentile);
}

static bool prepare_erode(StepBuilder *builder)
{
    return prepare_kind(builder, FILTER_ERODE, 0);
}

static bool prepare_dilate(StepBuilder *builder)
{
    return prepare_kind(builder, FILTER_DILATE, 100);
}

#define KEY_FOOTPRINT                                                                                                  \
    {                                                                                                                  \
        "footprint", "disk, ROW | ROW | ... or ARRAY", NULL,                                                           \
            "the cells that count: a disk or ball as wide as size, or those that are not 0", false                     \
    }

static const Key KEYS[] = {
    KEY_INPUT, KEY_SIZE, KEY_FOOTPRINT, KEY_ORIGIN, KEY_NAN, {0},
};

static const Key PERCENTILE_KEYS[] = {
    KEY_INPUT, {"percentile", "X", NULL, "from 0 to 100", true}, KEY_SIZE, KEY_FOOTPRINT, KEY_ORIGIN, KEY_NAN, {0},
};

const Op OP_MEDIAN = {
    .syntax = {"median", KEYS, FILTER_KEYS},
    .summary = "the median of a window around each cell",
    .example = FILTER_EXAMPLE("median", "size = 5\n"),
    .prepare = prepare_median,
};

const Op OP_PERCENTILE = {
    .syntax = {"percentile", PERCENTILE_KEYS, FILTER_KEYS},
    .summary = "a percentile of a window around each cell",
    .example = FILTER_EXAMPLE("percentile", "percentile = 10\nfootprint = disk\nsize = 15\n"),
    .prepare = prepare_percentile,
};

const Op OP_ERODE = {
    .syntax = {"erode", KEYS, FILTER_KEYS},
    .summary = "the least of a window around each cell",
    .example = FILTER_EXAMPLE("erode", "size = 3x7\n"),
    .prepare = prepare_erode,
};

const Op OP_DILATE = {
    .syntax = {"dilate", KEYS, FILTER_KEYS},
    .summary = "the greatest of a window around each cell",
    .example = FILTER_EXAMPLE("dilate", "iterations = 2\n"),
    .prepare = prepare_dilate,
};
