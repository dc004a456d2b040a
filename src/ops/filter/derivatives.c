/* sobel and laplace. */
#include "ops/filter/window.h"

/* Returns the window's side along the frames. */
static int read_depth(const StepBuilder *builder, bool across_frames)
{
    const Section *section = builder->section;
    int64_t dimensions = section_integer(section, "dimensions", 2, 3);
    if (across_frames && dimensions == 2 && section_entry(section, "dimensions"))
        section_refuse(section, "axis", "axis = z in [%s] needs dimensions = 3", section->name);
    return across_frames || dimensions == 3 ? 3 : 1;
}

/* Returns room for the weights, or NULL. */
static double *prepare_fixed(StepBuilder *builder, FilterStep *step, const int64_t sides[DIRECTIONS])
{
    double *weights = arena_allocate(builder->arena, 27 * sizeof *weights);
    step->cells = weights;
    step->divisor = 1;
    return window_set(builder, step, "dimensions", sides) ? weights : NULL;
}

static bool prepare_sobel(StepBuilder *builder)
{
    static const char *const AXES[] = {[ALONG_FRAMES] = "z", [ALONG_ROWS] = "y", [ALONG_COLUMNS] = "x"};
    const Section *section = builder->section;
    int depth = read_depth(builder, section_is(section, "axis", "z"));
    FilterStep *step =
        filter_prepare(builder, section_is(section, "axis", "magnitude") ? FILTER_SOBEL : FILTER_STENCIL, true);
    double *weights = step ? prepare_fixed(builder, step, (const int64_t[]){depth, 3, 3}) : NULL;
    for (int i = 0; weights && i < 9 * depth; i++) {
        const int offsets[] = {i / 9 - depth / 2, i / 3 % 3 - 1, i % 3 - 1};
        int weight = 1;
        for (int d = depth == 1; d < DIRECTIONS; d++)
            weight *= section_is(section, "axis", AXES[d]) ? offsets[d] : 2 - offsets[d] * offsets[d];
        weights[i] = weight;
    }
    return weights != NULL;
}

static bool prepare_laplace(StepBuilder *builder)
{
    int depth = read_depth(builder, false);
    FilterStep *step = filter_prepare(builder, FILTER_STENCIL, true);
    if (!step)
        return false;
    const int64_t sides[] = {depth, 3, window_runs_along(builder, true) ? 1 : 3};
    double *weights = prepare_fixed(builder, step, sides);
    int64_t centre = sides[0] * sides[1] * sides[2] / 2, stride = 1;
    for (int d = DIRECTIONS - 1; weights && d >= 0; stride *= sides[d--])
        if (sides[d] > 1) {
            weights[centre - stride] = weights[centre + stride] = 1;
            weights[centre] -= 2;
        }
    return weights != NULL;
}

#define KEY_DIMENSIONS                                                                                                 \
    {                                                                                                                  \
        "dimensions", "N", "2", "with 3, it reaches across frames too", false                                          \
    }

static const Key SOBEL_KEYS[] = {
    KEY_INPUT,
    {"axis", "magnitude x y z", "magnitude", "x rises towards higher columns, y towards higher rows, z frames", false},
    KEY_DIMENSIONS,
    {0},
};

static const Key LAPLACE_KEYS[] = {
    KEY_INPUT,
    KEY_DIMENSIONS,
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
    .summary = "the five-point or seven-point Laplacian",
    .example = FILTER_EXAMPLE("laplace", "boundary = wrap\n"),
    .prepare = prepare_laplace,
};
