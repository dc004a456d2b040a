#include "ops/filter/window.h"

enum { HIGHEST_ORDER = 8 };

static bool read_sides(StepBuilder *builder, FilterStep *step)
{
    const Section *section = builder->section;
    int radii[DIRECTIONS], given = section_number_triple(section, "sigma", step->sigmas);
    for (int d = 0; d < DIRECTIONS; d++) {
        if (!(step->sigmas[d] >= 0 && isfinite(step->sigmas[d])))
            return section_refuse(section, "sigma", "sigma in [%s] must be finite and not negative", section->name);
        radii[d] = (int)fmin(4 * step->sigmas[d] + 0.5, 1e9);
    }
    bool has_radius = section_entry(section, "radius");
    if (has_radius && section_integer_triple(section, "radius", 0, MAX_WINDOW_SIDE / 2, radii) > greatest(given, 2))
        log_warning(builder->log,
                    "%s: the first radius in [%s] has no effect; it applies where sigma has three values too",
                    section_origin(section, "radius"), section->name);
    if (window_runs_along(builder, given == 1))
        step->sigmas[ALONG_COLUMNS] = 0;
    int64_t sides[DIRECTIONS];
    for (int d = 0; d < DIRECTIONS; d++)
        sides[d] = step->sigmas[d] > 0 ? 2 * radii[d] + 1 : 1;
    return window_set(builder, step, has_radius ? "radius" : "sigma", sides);
}

static bool prepare(StepBuilder *builder)
{
    const Section *section = builder->section;
    int orders[DIRECTIONS] = {0}, given = section_integer_triple(section, "order", 0, HIGHEST_ORDER, orders);
    bool derives = orders[0] + orders[1] + orders[2] > 0;
    FilterStep *step = filter_prepare(builder, FILTER_GAUSSIAN, derives);
    if (!step || !read_sides(builder, step))
        return false;
    for (int d = 0; d < DIRECTIONS; d++) {
        step->orders[d] =
            given == 1 && step->sigmas[d] == 0 && step->sigmas[ALONG_ROWS] + step->sigmas[ALONG_COLUMNS] > 0
                ? 0
                : orders[d];
        if (step->orders[d] > 0 && step->filter.along[d].side == 1)
            return section_refuse(
                section, "order",
                "order in [%s] asks for a derivative along an axis whose sigma or radius is 0 or too small",
                section->name);
    }
    if (derives && section_is(section, "nan", "omit"))
        return section_refuse(section, "nan",
                              "nan = omit in [%s] cannot weigh up a derivative; fill the gaps in a step before",
                              section->name);
    filter_read_nan(builder, &step->filter);
    return error_ok(builder->arena->error);
}

static const Key KEYS[] = {
    KEY_INPUT,
    {"sigma", "X; Y, X; or Z, Y, X", NULL, "the standard deviation in cells: of rows and columns, or frames first",
     true},
    {"radius", "N, RxC or FxRxC", NULL, "where the weights are cut off; by default int(4 * sigma + 0.5)", false},
    {"order", "N; Y, X; or Z, Y, X", "0", "which derivative to take along each axis, up to 8", false},
    KEY_NAN,
    {0},
};

const Op OP_GAUSSIAN = {
    .syntax = {"gaussian", KEYS, FILTER_KEYS},
    .summary = "a Gaussian blur, or its derivatives",
    .example = FILTER_EXAMPLE("gaussian", "sigma = 2.5\n"),
    .prepare = prepare,
};
