#include "ops/filter/filter.h"

#include "ops/filter/pass.h"

#include <inttypes.h>

const Key FILTER_KEYS[] = {
    KEY_BOUNDARY,
    KEY_FILL,
    {"iterations", "N", "1", "how many times to apply the filter", false},
    {"tolerance", "X", NULL, "stop once no cell changes by more than this in one iteration", false},
    {"check_every", "N", "100", "how many iterations lie between checks of the tolerance", false},
    {"premultiply", FORM_FLAG, "yes", "treat an image's alpha as opacity, and not as one more channel", false},
    {"method", "auto naive", "auto", "the kernel", false},
    KEY_BLOCK,
    {0},
};

static void read_boundary(const StepBuilder *builder, Filter *filter, Type type)
{
    const Section *section = builder->section;
    Boundary boundaries[DIRECTIONS];
    if (builder_boundaries(builder, boundaries) > 2)
        section_refuse(section, "boundary", "boundary in [%s] takes one word, or two for rows and columns",
                       section->name);
    filter->boundary_y = boundaries[ALONG_ROWS];
    filter->boundary_x = boundaries[ALONG_COLUMNS];
    double fill = section_number(section, "fill");
    if (filter->boundary_y != BOUNDARY_CONSTANT && filter->boundary_x != BOUNDARY_CONSTANT)
        builder_warn_unused(builder, "fill", "to boundary = constant");
    else if (type_is_float(type))
        filter->fill = fill;
    else if (element_to_integer(fill, type) == fill)
        filter->fill = fill + 0.0;
    else
        section_refuse(section, "fill",
                       "fill = %g in [%s] is not a value of its input's type, %s; with dtype = float32 it would be",
                       fill, section->name, type_name(type));
}

static void read_iterations(const StepBuilder *builder, FilterStep *step)
{
    const Section *section = builder->section;
    step->iterations = section_integer(section, "iterations", 1, MAX_ELEMENTS);
    int64_t check_every = section_integer(section, "check_every", 1, MAX_ELEMENTS);
    if (!section_entry(section, "tolerance")) {
        builder_warn_unused(builder, "check_every", "to tolerance, which is not given");
        return;
    }
    step->check_every = check_every;
    step->tolerance = builder_tolerance(builder, "tolerance");
    if (!section_entry(section, "iterations"))
        section_refuse(section, "tolerance", "tolerance in [%s] needs iterations, the most that may be run",
                       section->name);
}

FilterStep *filter_prepare(StepBuilder *builder, FilterKind kind)
{
    bool as_float = kind == FILTER_STENCIL || kind == FILTER_SOBEL;
    const Section *section = builder->section;
    Operand *input = builder_operand(builder, "input");
    FilterStep *step = builder_set_tile_op(builder, &FILTER_TILES, sizeof *step);
    if (!input || !step)
        return NULL;
    input->type = builder_work_type(builder, as_float ? type_as_float(input->type) : input->type);
    Filter *filter = &step->filter;
    filter->kind = kind;
    filter->steps = 1;
    if (kind == FILTER_STENCIL)
        step->instructions = arena_allocate(builder->arena, (MOST_COMPILED_TAPS + 1) * sizeof(Instruction));
    filter->height = input->info->rows;
    read_boundary(builder, filter, input->type);
    filter->naive = section_is(section, "method", "naive");
    filter->block = builder_block(builder, filter->naive);
    read_iterations(builder, step);
    if (section_flag(section, "premultiply") && input->info->alpha)
        step->alpha = kind == FILTER_MEAN || kind == FILTER_GAUSSIAN ? ALPHA_WEIGHS_COLOUR : ALPHA_PASSES_THROUGH;
    builder->task.outcome->method = filter->naive ? "naive" : "tiled";
    if (step->alpha == ALPHA_WEIGHS_COLOUR)
        builder->task.stage.pixel_bytes = input->info->channels * type_size(TYPE_FLOAT64);
    builder->task.work = (Work){(double)rect_pixels(array_rect(input->info)) * (double)step->iterations, "cell"};
    if (step->iterations == 1 && !step->check_every)
        builder->task.outcome->iterations = 1;
    else if (!filter_iterate(builder, step))
        return NULL;
    ArrayInfo result = *input->info;
    if (as_float)
        array_drop_attributes(&result, builder->arena);
    return builder_set_result(builder, &result, input->type) ? step : NULL;
}

bool filter_set_window(const StepBuilder *builder, Filter *filter, const char *key, int64_t rows, int64_t columns)
{
    const Section *section = builder->section;
    if (rows % 2 == 0 || columns % 2 == 0)
        return section_refuse(section, key,
                              "%s in [%s] is %" PRId64 " x %" PRId64
                              "; both sides must be odd, so that the window has a centre",
                              key, section->name, rows, columns);
    if (rows > MAX_WINDOW_SIDE || columns > MAX_WINDOW_SIDE || rows * columns > MAX_WINDOW_CELLS)
        return section_refuse(section, key,
                              "%s in [%s] makes a window of %" PRId64 " x %" PRId64
                              "; the limits are %d a side and 4095 x 4095 cells",
                              key, section->name, rows, columns, MAX_WINDOW_SIDE);
    filter->radius_y = (int)(rows / 2);
    filter->radius_x = (int)(columns / 2);
    return error_ok(builder->arena->error);
}

bool filter_runs_along(StepBuilder *builder, bool undirected)
{
    bool along = undirected && builder->operands[0].info->layout == LAYOUT_VECTOR;
    builder->corrected |= along;
    return along;
}

bool filter_read_size(StepBuilder *builder, Filter *filter)
{
    int sides[2];
    section_integer_pair(builder->section, "size", 1, MAX_WINDOW_SIDE, sides);
    if (filter_runs_along(builder, section_is_single(builder->section, "size")))
        sides[1] = 1;
    return filter_set_window(builder, filter, "size", sides[0], sides[1]);
}
