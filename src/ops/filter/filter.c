#include "ops/filter/filter.h"

#include "ops/filter/pass.h"

const Key FILTER_KEYS[] = {
    KEY_BOUNDARY,
    KEY_FILL,
    {"iterations", "N", "1", "how many times to apply the filter", false},
    {"tolerance", "X", NULL, "stop once no cell changes by more than this in one iteration", false},
    {"check_every", "N", "100", "how many iterations lie between checks of the tolerance", false},
    {"premultiply", FORM_FLAG, "yes", "treat an image's alpha as opacity, and not as one more channel", false},
    {"method", "auto naive fft", "auto", "the kernel; fft is for stencil", false},
    KEY_BLOCK,
    {0},
};

static void read_boundary(const StepBuilder *builder, FilterStep *step, Type type)
{
    const Section *section = builder->section;
    Filter *filter = &step->filter;
    Boundary boundaries[DIRECTIONS];
    bool fills = false;
    step->boundary_count = builder_boundaries(builder, boundaries);
    for (int d = 0; d < DIRECTIONS; d++) {
        filter->along[d] = (WindowAxis){.side = 1, .boundary = boundaries[d]};
        fills |= boundaries[d] == BOUNDARY_CONSTANT;
    }
    double fill = section_number(section, "fill");
    if (!fills)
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

static void read_method(StepBuilder *builder, FilterStep *step)
{
    const Section *section = builder->section;
    step->filter.naive = section_is(section, "method", "naive");
    step->filter.block = builder_block(builder, step->filter.naive);
    step->by_fourier = builder->task.uses_fft = section_is(section, "method", "fft");
    if (step->by_fourier && !section_key(section, "weights"))
        section_refuse(section, "method", "method = fft in [%s] applies only to stencil", section->name);
    builder->task.stage.op = filter_tiles(step);
    builder->task.outcome->method = step->by_fourier ? "fft" : step->filter.naive ? "naive" : "tiled";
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

FilterStep *filter_prepare(StepBuilder *builder, FilterKind kind, bool weighted)
{
    const Section *section = builder->section;
    Operand *input = builder_operand(builder, "input");
    FilterStep *step = builder_set_tile_op(builder, filter_tiles(&(FilterStep){0}), sizeof *step);
    if (!input || !step)
        return NULL;
    input->type = builder_work_type(builder, weighted ? type_as_float(input->type) : input->type);
    Filter *filter = &step->filter;
    filter->kind = kind;
    filter->steps = 1;
    if (kind == FILTER_STENCIL)
        step->instructions = arena_allocate(builder->arena, (MOST_COMPILED_TAPS + 1) * sizeof(Instruction));
    filter->height = input->info->rows;
    Axes axes = array_axes(input->info);
    int frame_axes = axes_frame_count(&axes);
    filter->depth = greatest(frame_axes > 1 ? axes.list[frame_axes - 1].length : input->info->frames, 1);
    read_boundary(builder, step, input->type);
    read_method(builder, step);
    read_iterations(builder, step);
    if (section_flag(section, "premultiply") && input->info->alpha)
        step->alpha =
            !weighted && (kind == FILTER_MEAN || kind == FILTER_GAUSSIAN) ? ALPHA_WEIGHS_COLOUR : ALPHA_PASSES_THROUGH;
    if (step->alpha == ALPHA_WEIGHS_COLOUR)
        builder->task.stage.pixel_bytes = input->info->channels * type_size(TYPE_FLOAT64);
    builder->task.work = (Work){(double)rect_pixels(array_rect(input->info)) * (double)step->iterations, "cell"};
    if (step->iterations == 1 && !step->check_every)
        builder->task.outcome->iterations = 1;
    else if (!filter_iterate(builder, step))
        return NULL;
    ArrayInfo result = *input->info;
    if (weighted)
        array_drop_attributes(&result, builder->arena);
    return builder_set_result(builder, &result, input->type) ? step : NULL;
}

void filter_read_nan(const StepBuilder *builder, Filter *filter)
{
    filter->omits_nan = section_is(builder->section, "nan", "omit") && type_is_float(builder->result.type);
    if (!type_is_float(builder->result.type))
        builder_warn_unused(builder, "nan", "to floats, since integers hold no NaN");
}
