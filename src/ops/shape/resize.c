#include "engine/reach_grid.h"
#include "ops/op.h"

#include <inttypes.h>

_Static_assert((int)MAX_CHANNELS <= (int)MOST_RESIZED_CHANNELS, "the kernel takes any pixel");

/* Beyond these, a pixel's sum is made in two passes. Neither then needs much of the input at once, or has few threads.
 */
enum { MOST_PLACES_AT_ONCE = 1024, MOST_COLUMNS_AT_ONCE = 16 };

static void reach(const Stage *stage, Rect output, Rect *inputs)
{
    const Resizing *resizing = stage->state;
    inputs[0] = rect_with_rows(output, ratio_footprint(&resizing->rows, output.row).first,
                               ratio_footprint(&resizing->rows, output.row + output.rows - 1).end);
    inputs[0] = rect_with_columns(inputs[0], ratio_footprint(&resizing->columns, output.column).first,
                                  ratio_footprint(&resizing->columns, output.column + output.columns - 1).end);
}

static Resizing describe(const Stage *stage, const TileWork *work)
{
    Resizing resizing = *(const Resizing *)stage->state;
    resizing.input = work->inputs[0];
    resizing.output = work->output;
    return resizing;
}

static void compute(const Stage *stage, const TileWork *work)
{
    Resizing resizing = describe(stage, work);
    DEVICE_CALL(work->device, resize, &resizing);
}

static void reference(const Stage *stage, const TileWork *work)
{
    Resizing resizing = describe(stage, work);
    for (int64_t column = 0; column < work->output.rect.columns; column++)
        resizing_point(&resizing, resizing.input.type, resizing.input.channels, 0, 0, column);
}

static bool set_pass(StepBuilder *builder, const Resizing *resizing, const ArrayInfo *result, Type type)
{
    static const TileOp TILES = {.locality = LOCALITY_SPREAD,
                                 .reach = reach,
                                 .compute = compute,
                                 .reference = reference,
                                 .shape_tiles = reach_grid_choose};
    Resizing *state = builder_set_tile_op(builder, &TILES, sizeof *state);
    if (state)
        *state = *resizing;
    return builder_set_result(builder, result, type);
}

/* Of an input of `length`, the first `used` places become `count`. */
static Ratio make_ratio(Interpolation interpolation, int64_t length, int64_t used, int64_t count)
{
    int64_t common = used;
    for (int64_t other = count; other != 0;) {
        int64_t rest = common % other;
        common = other;
        other = rest;
    }
    Ratio ratio = {used == count ? INTERPOLATION_NEAREST : interpolation, used / common, count / common, length, 1};
    while ((double)ratio_total(&ratio) * ratio.unit > 1)
        ratio.unit /= 2;
    return ratio;
}

static int64_t places_in_footprint(const Ratio *ratio)
{
    assert(ratio->to > 0);
    return ratio->interpolation == INTERPOLATION_AREA ? divide_up(ratio->from, ratio->to) : 1;
}

/* Leaves the sums along the rows in the operand's place, and `resizing` with the rest of the work. */
static bool add_first_pass(StepBuilder *builder, Resizing *resizing, int64_t columns)
{
    StepBuilder inner = builder_inner(builder);
    ArrayInfo sums = *builder_add_band(&inner, builder->operands[0].band)->info;
    sums.columns = columns;
    Resizing first = {.rows = make_ratio(INTERPOLATION_NEAREST, sums.rows, sums.rows, sums.rows),
                      .columns = resizing->columns,
                      .divisor = 1,
                      .weighs = resizing->weighs};
    resizing->columns = make_ratio(INTERPOLATION_NEAREST, columns, columns, columns);
    resizing->weighs = false;
    builder->operand_count = 0;
    return set_pass(&inner, &first, &sums, TYPE_FLOAT64) && builder_add_band(builder, inner.add_inner(&inner));
}

/* The key that gives the new lengths, or NULL after refusing the step. */
static const char *find_key(const Section *section)
{
    static const char *const WAYS[] = {"size", "scale", "bin"};
    const char *found = NULL;
    for (int i = 0; i < COUNT_OF(WAYS); i++) {
        if (!section_entry(section, WAYS[i]))
            continue;
        if (found) {
            section_refuse(section, WAYS[i], "[%s] has both %s and %s, and takes one", section->name, found, WAYS[i]);
            return NULL;
        }
        found = WAYS[i];
    }
    if (!found)
        section_refuse(section, NULL, "[%s] needs one of the keys size, scale and bin", section->name);
    return found;
}

/* For rows and for columns: how many there are, how many of those are used, and how many they become. */
typedef struct Sides {
    int64_t lengths[2], used[2], counts[2];
} Sides;

static bool read_scale(const Section *section, int axes, Sides *sides)
{
    double scales[2];
    section_number_pair(section, "scale", scales);
    for (int i = 0; i < axes; i++) {
        double count = rint((double)sides->lengths[i] * scales[i]);
        if (!(scales[i] > 0 && count <= (double)MAX_ELEMENTS))
            return section_refuse(section, "scale", "scale in [%s] must be above 0, and give at most 2^48 elements",
                                  section->name);
        sides->counts[i] = greatest((int64_t)count, 1);
    }
    return true;
}

static bool read_bin(const StepBuilder *builder, int axes, Sides *sides)
{
    const Section *section = builder->section;
    int bins[2];
    section_integer_pair(section, "bin", 1, INT32_MAX, bins);
    for (int i = 0; i < axes; i++) {
        if (bins[i] > sides->lengths[i])
            return section_refuse(section, "bin", "bin in [%s] is %d %s, and its input has only %" PRId64,
                                  section->name, bins[i], i ? "columns" : "rows", sides->lengths[i]);
        sides->counts[i] = sides->lengths[i] / bins[i];
        sides->used[i] = sides->counts[i] * bins[i];
    }
    if (!section_is(section, "interpolation", "area"))
        return section_refuse(section, "interpolation",
                              "bin in [%s] takes the mean of each block; for another interpolation, give scale or size",
                              section->name);
    int64_t rows = sides->lengths[0] - sides->used[0], columns = sides->lengths[1] - sides->used[1];
    if ((rows > 0 || columns > 0) && error_ok(builder->arena->error))
        log_note(builder->log,
                 "[%s] drops the last %" PRId64 " of the rows and %" PRId64 " of the columns, which fill no bin",
                 section->name, rows, columns);
    return true;
}

static bool read_sides(const StepBuilder *builder, const char *key, const ArrayInfo *input, Sides *sides)
{
    const Section *section = builder->section;
    int axes = layout_has_columns(input->layout) ? 2 : 1;
    *sides = (Sides){{input->rows, input->columns}, {input->rows, input->columns}, {1, 1}};
    if (input->layout == LAYOUT_SCALAR || input->rows == 0 || input->columns == 0)
        return section_refuse(section, "input", "[%s] cannot resize its input (%s), which has no rows of pixels",
                              section->name, array_shape_label(input).text);
    if (axes == 1 && !section_is_single(section, key))
        return section_refuse(section, key, "%s in [%s] must be one number, since its input is a vector", key,
                              section->name);
    if (strcmp(key, "size") == 0) {
        int size[2];
        section_integer_pair(section, key, 1, INT32_MAX, size);
        for (int i = 0; i < axes; i++)
            sides->counts[i] = size[i];
    } else if (!(strcmp(key, "bin") == 0 ? read_bin(builder, axes, sides) : read_scale(section, axes, sides))) {
        return false;
    }
    return error_ok(builder->arena->error);
}

static const char *const INTERPOLATIONS[] = {
    [INTERPOLATION_AREA] = "area", [INTERPOLATION_LINEAR] = "linear", [INTERPOLATION_NEAREST] = "nearest"};

static bool shape_result(const StepBuilder *builder, const char *key, const Sides *sides, ArrayInfo *info)
{
    Axes axes = array_axes(info);
    int rows = axes_frame_count(&axes);
    for (int i = 0; i < 2 && rows + i < axes.count; i++)
        axes_resample(&axes, rows + i, (double)sides->used[i] / (double)sides->counts[i], sides->counts[i],
                      builder->arena);
    return builder_give_axes(builder, key, info, &axes);
}

static bool prepare(StepBuilder *builder)
{
    const Section *section = builder->section;
    const Operand *input = builder_operand(builder, "input");
    const char *key = find_key(section);
    Interpolation interpolation = CHOICE(INTERPOLATIONS, section_word(section, "interpolation"));
    Sides sides;
    if (!input || !key || !read_sides(builder, key, input->info, &sides))
        return false;
    ArrayInfo info = *input->info;
    Resizing resizing = {.divisor = 1};
    for (int i = 0; i < 2; i++) {
        Ratio *ratio = i ? &resizing.columns : &resizing.rows;
        *ratio = make_ratio(interpolation, sides.lengths[i], sides.used[i], sides.counts[i]);
        resizing.divisor *= (double)ratio_total(ratio) * ratio->unit;
        resizing.weighs |= info.alpha && ratio->interpolation != INTERPOLATION_NEAREST;
        if ((double)ratio->from * (double)sides.counts[i] > 0x1p60)
            return section_refuse(section, key,
                                  "[%s] cannot make %" PRId64 " places of %" PRId64
                                  ": their product is too large to place them exactly",
                                  section->name, sides.counts[i], sides.lengths[i]);
    }
    resizing.unweighs = resizing.weighs;
    builder->task.work = (Work){(double)array_bytes(&info), "B"};
    if (!shape_result(builder, key, &sides, &info))
        return false;
    int64_t down = places_in_footprint(&resizing.rows), across = places_in_footprint(&resizing.columns);
    if (down > 1 && across > MOST_COLUMNS_AT_ONCE && down * across > MOST_PLACES_AT_ONCE &&
        !add_first_pass(builder, &resizing, info.columns))
        return false;
    return set_pass(builder, &resizing, &info,
                    builder->has_dtype && type_is_float(builder->dtype) ? builder->dtype : info.type);
}

static const Key KEYS[] = {
    KEY_INPUT,
    {"size", "N or RxC", NULL, "the new rows and columns", false},
    {"scale", "X or Y, X", NULL, "multiplies the rows and columns", false},
    {"bin", "N or RxC", NULL, "the mean of each block of so many rows and columns", false},
    {"interpolation", "area linear nearest", "area", "how the pixels are made, for size and scale", false},
    {0},
};

const Op OP_RESIZE = {
    .syntax = {"resize", KEYS, NULL},
    .summary = "more or fewer rows and columns",
    .example = "[large]\nop = generate\nrows = 600\ncolumns = 800\npattern = ramp\n\n"
               "[small]\nop = resize\ninput = large\nbin = 4\noutput = small.h5\n",
    .prepare = prepare,
};
