/* sobel and laplace. */
#include "ops/filter.h"

static bool prepare_fixed(Recipe *recipe, FilterKind kind, const double *weights)
{
    FilterStep *step = filter_prepare(recipe, kind);
    if (!step)
        return false;
    step->weights = weights;
    step->divisor = 1;
    return filter_set_window(recipe, &step->filter, NULL, 3, 3);
}

static bool prepare_sobel(Recipe *recipe)
{
    static const double WEIGHTS[][9] = {{-1, 0, 1, -2, 0, 2, -1, 0, 1}, {-1, -2, -1, 0, 0, 0, 1, 2, 1}};
    int axis = section_word(recipe->section, "axis");
    return axis <= 0 ? prepare_fixed(recipe, FILTER_SOBEL, NULL)
                     : prepare_fixed(recipe, FILTER_STENCIL, WEIGHTS[axis - 1]);
}

static bool prepare_laplace(Recipe *recipe)
{
    static const double WEIGHTS[] = {0, 1, 0, 1, -4, 1, 0, 1, 0};
    return prepare_fixed(recipe, FILTER_STENCIL, WEIGHTS);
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
