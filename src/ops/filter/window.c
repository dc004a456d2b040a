#include "ops/filter/window.h"

#include "job/weights.h"

#include <inttypes.h>

static bool check_volume(const StepBuilder *builder, const FilterStep *step, const char *key)
{
    const Section *section = builder->section;
    const ArrayInfo *info = builder->operands[0].info;
    if (!layout_has_frames(info->layout))
        return section_refuse(
            section, key, "the window of [%s] reaches across frames, and its input (%s) has none%s", section->name,
            array_shape_label(info).text,
            info->layout == LAYOUT_IMAGE ? "; if that is a volume, read it by a copy with layout = stack" : "");
    if (step->boundary_count == 2)
        return section_refuse(section, "boundary",
                              "boundary in [%s] must be one word or three, since the window reaches across frames",
                              section->name);
    return true;
}

bool window_set(const StepBuilder *builder, FilterStep *step, const char *key, const int64_t sides[DIRECTIONS])
{
    Filter *filter = &step->filter;
    if (!error_ok(builder->arena->error))
        return false;
    int64_t shortest = least(sides[0], least(sides[1], sides[2])),
            longest = greatest(sides[0], greatest(sides[1], sides[2]));
    int64_t depth = filter->kind == FILTER_GAUSSIAN ? 1 : sides[0]; /* that counts towards the limit */
    if (shortest < 1 || longest > MAX_WINDOW_SIDE || depth * sides[1] * sides[2] > MAX_WINDOW_CELLS)
        return section_refuse(builder->section, key,
                              "%s in [%s] makes a window of %s%" PRId64 " x %" PRId64
                              "; the limits are 1 to %d a side and 4095 x 4095 cells",
                              key, builder->section->name,
                              sides[0] == 1 ? "" : arena_format(builder->arena, "%" PRId64 " x ", sides[0]), sides[1],
                              sides[2], MAX_WINDOW_SIDE);
    for (int d = 0; d < DIRECTIONS; d++) {
        filter->along[d].side = (int)sides[d];
        filter->along[d].before = (int)sides[d] / 2;
    }
    filter->divisor = filter->footprint_cells = filter_cells(filter);
    if (filter->z.side == 1)
        filter->z.boundary = BOUNDARY_NEAREST;
    return filter->z.side == 1 || check_volume(builder, step, key);
}

bool window_runs_along(StepBuilder *builder, bool undirected)
{
    bool along = undirected && builder->operands[0].info->layout == LAYOUT_VECTOR;
    builder->corrected |= along;
    return along;
}

bool window_read_size(StepBuilder *builder, FilterStep *step)
{
    int sides[DIRECTIONS] = {1};
    int given = section_integer_triple(builder->section, "size", 1, MAX_WINDOW_SIDE, sides);
    if (window_runs_along(builder, given == 1))
        sides[ALONG_COLUMNS] = 1;
    return window_set(builder, step, "size", (const int64_t[]){sides[0], sides[1], sides[2]});
}

/* Three dimensions that end in 2 to 4 are read as an image, but as a window they can only be a volume. */
static bool read_array(StepBuilder *builder, FilterStep *step, const char *key, int64_t sides[DIRECTIONS])
{
    const Section *section = builder->section;
    const Operand *operand = builder_operand(builder, key);
    if (!operand)
        return false;
    step->cells_input = builder->operand_count - 1;
    builder->task.stage.whole_inputs = 1U << step->cells_input;
    const ArrayInfo *info = operand->info;
    Axes axes = array_axes(info);
    bool is_misread = info->layout == LAYOUT_IMAGE && !info->picture && !info->alpha;
    if (info->channels > 1 ? !is_misread : info->frames > 1 && axes_frame_count(&axes) > 1)
        return section_refuse(section, key, "%s in [%s] must be a matrix or a stack of matrices, not %s", key,
                              section->name, array_shape_label(info).text);
    if (is_misread && info->channels == 1 && layout_has_frames(builder->operands[0].info->layout))
        log_warning(
            builder->log,
            "%s: %s in [%s] is %s, and is taken for a matrix; if it has frames, read it by a copy with layout = stack",
            section_origin(section, key), key, section->name, array_shape_label(info).text);
    const int64_t lengths[] = {info->frames, info->rows, info->columns, info->channels};
    memcpy(sides, lengths + (info->channels > 1), DIRECTIONS * sizeof *sides);
    return true;
}

bool window_read_cells(StepBuilder *builder, FilterStep *step, const char *key)
{
    int64_t sides[DIRECTIONS] = {1};
    if (weights_are_written(section_text(builder->section, key))) {
        Weights written;
        if (!weights_parse(&written, builder->section, key))
            return false;
        step->cells = written.values;
        sides[ALONG_ROWS] = written.rows;
        sides[ALONG_COLUMNS] = written.columns;
    } else if (!read_array(builder, step, key, sides)) {
        return false;
    }
    if (window_runs_along(builder, sides[ALONG_ROWS] == 1 && sides[ALONG_COLUMNS] > 1)) {
        sides[ALONG_ROWS] = sides[ALONG_COLUMNS];
        sides[ALONG_COLUMNS] = 1;
    }
    return window_set(builder, step, key, sides);
}

bool window_read_origin(const StepBuilder *builder, Filter *filter)
{
    const Section *section = builder->section;
    int origins[DIRECTIONS] = {0};
    int given = section_integer_triple(section, "origin", -MAX_WINDOW_SIDE / 2, MAX_WINDOW_SIDE / 2, origins);
    for (int d = 0; d < DIRECTIONS; d++) {
        WindowAxis *axis = &filter->along[d];
        if (given == 1 && axis->side == 1 && filter->y.side * filter->x.side > 1)
            continue;
        if (origins[d] < -axis->before || origins[d] > window_after(*axis))
            return section_refuse(
                section, "origin", "origin in [%s] is %d along the %s, where a side of %d allows %d to %d%s",
                section->name, origins[d], axis_word((const Axis[]){AXIS_FRAMES, AXIS_ROWS, AXIS_COLUMNS}[d]),
                axis->side, -axis->before, window_after(*axis),
                given < 3 && filter->z.side > 1 ? "; only three values, as in 1, 0, 0, move it along the frames" : "");
        axis->before += origins[d];
    }
    return error_ok(builder->arena->error);
}
