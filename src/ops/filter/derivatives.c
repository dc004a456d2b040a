/* sobel and laplace. */
#include "ops/filter/filter.h"

static FilterStep *prepare_fixed(StepBuilder *builder, FilterKind kind, const double *weights)
{
    FilterStep *step = filter_prepare(builder, kind);
    if (!step)
        return NULL;
    step->weights = weights;
    step->divisor = 1;
    return filter_set_window(builder, &step->filter, NULL, 3, 3) ? step : NULL;
}

static bool prepare_sobel(StepBuilder *builder)
{
    static const double ACROSS[] = {-1, 0, 1, -2, 0, 2, -1, 0, 1}, DOWN[] = {-1, -2, -1, 0, 0, 0, 1, 2, 1};
    if (section_is(builder->section, "axis", "magnitude"))
        return prepare_fixed(builder, FILTER_SOBEL, NULL) != NULL;
    return prepare_fixed(builder, FILTER_STENCIL, section_is(builder->section, "axis", "x") ? ACROSS : DOWN) != NULL;
}

static bool prepare_laplace(StepBuilder *builder)
{
    static const double WEIGHTS[] = {0, 1, 0, 1, -4, 1, 0, 1, 0}, ALONG[] = {1, -2, 1};
    FilterStep *step = prepare_fixed(builder, FILTER_STENCIL, WEIGHTS);
    if (step && filter_runs_along(builder, true)) {
        step->weights = ALONG;
        step->filter.radius_x = 0;
    }
    return step != NULL;
}

static const Key SOBEL_KEYS[] = {
    KEY_INPUT,
    {"axis", "magnitude x y", "magnitude", "x rises towards higher columns, y towards higher rows", false},
    {0},
};

static const Key LAPLACE_KEYS[] = {
    KEY_INPUT,
    {0},
};

const Op OP_SOBEL = {
    .syntax = {"sobel", SOBEL_KEYS, FILTER_KEYS},
    .summary = "the Sobel gradient, unscaled",
    .example = FILTER_EXAMPLE("sobel", "axis = x\n"),
    .prepare = prepare_sobel,
};

const Op OP_LAPLACE = {
    .syntax = {"laplace", LAPLACE_KEYS, FILTER_KEYS},
    .summary = "the five-point Laplacian",
    .example = FILTER_EXAMPLE("laplace", "boundary = wrap\n"),
    .prepare = prepare_laplace,
};
