#include "ops/filter/filter.h"

static bool prepare(StepBuilder *builder)
{
    const Section *section = builder->section;
    FilterStep *step = filter_prepare(builder, FILTER_GAUSSIAN);
    if (!step)
        return false;
    int radii[2];
    section_number_pair(section, "sigma", step->sigmas);
    for (int axis = 0; axis < 2; axis++) {
        if (!(step->sigmas[axis] >= 0 && isfinite(step->sigmas[axis])))
            return section_refuse(section, "sigma", "sigma in [%s] must be finite and not negative", section->name);
        radii[axis] = (int)fmin(4 * step->sigmas[axis] + 0.5, 1e9);
    }
    bool given = section_entry(section, "radius");
    if (given)
        section_integer_pair(section, "radius", 0, MAX_WINDOW_SIDE / 2, radii);
    if (filter_runs_along(builder, section_is_single(section, "sigma")))
        step->sigmas[1] = 0;
    for (int axis = 0; axis < 2; axis++)
        radii[axis] *= step->sigmas[axis] > 0;
    return filter_set_window(builder, &step->filter, given ? "radius" : "sigma", 2 * radii[0] + 1, 2 * radii[1] + 1);
}

static const Key KEYS[] = {
    KEY_INPUT,
    {"sigma", "X or Y, X", NULL, "the standard deviation in cells; a pair sets rows, then columns", true},
    {"radius", "N or RxC", NULL, "where the weights are cut off; by default int(4 * sigma + 0.5)", false},
    {0},
};

const Op OP_GAUSSIAN = {
    .syntax = {"gaussian", KEYS, FILTER_KEYS},
    .summary = "a Gaussian blur",
    .example = FILTER_EXAMPLE("gaussian", "sigma = 2.5\n"),
    .prepare = prepare,
};
