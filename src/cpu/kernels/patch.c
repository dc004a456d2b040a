/* Moving a patch's rows between the views and its lanes. */
#include "cpu/kernels/filter.h"

static void load_fill(const Patch *patch, double fill, char *lanes, int64_t count)
{
    if (count <= 0)
        return;
    int64_t size = lane_size(patch->lane);
    KERNEL(load_lanes)(lanes, patch->lane, &fill, TYPE_FLOAT64, 1);
    for (int64_t done = 1; done < count; done *= 2)
        memcpy(lanes + done * size, lanes, least(done, count - done) * size);
}

static void take_summands(const Patch *patch, void *lanes, int64_t count)
{
    Summand summand = patch->filter->summand;
    if (summand == SUM_VALUES)
        return;
    if (patch->lane == LANE_FLOAT)
        for (int64_t i = 0; i < count; i++)
            ((float *)lanes)[i] = SUMMAND_OF(summand, ((float *)lanes)[i]);
    else
        for (int64_t i = 0; i < count; i++)
            ((double *)lanes)[i] = SUMMAND_OF(summand, ((double *)lanes)[i]);
}

/* `from` is the row, or NULL for one of fill values. */
static void load_row(const Patch *patch, const char *from, void *lanes, int64_t before, int64_t after)
{
    const View *input = &patch->filter->input;
    int64_t width = input->rect.columns, end = patch->right + after;
    char *out = lanes;
    for (int64_t x = patch->left - before; x < end;) {
        int64_t column = !from ? -1 : boundary_index(patch->filter->x.boundary, x, width);
        int64_t pixels = x >= 0 && x < width ? least(end, width) - x : 1;
        if (!from)
            pixels = end - x;
        int64_t count = pixels * input->channels;
        if (column < 0)
            load_fill(patch, patch->filter->fill, out, count);
        else
            KERNEL(load_lanes)
        (out, patch->lane, from + column * input->channels * type_size(input->type), input->type, count);
        out += count * lane_size(patch->lane);
        x += pixels;
    }
    take_summands(patch, lanes, (out - (char *)lanes) / lane_size(patch->lane));
}

void KERNEL(patch_load)(const Patch *patch, void *lanes, int64_t y, int64_t margin)
{
    const Filter *filter = patch->filter;
    load_row(patch, filter_input_line(filter, filter->output.rect.frame + patch->frame, y), lanes, margin, margin);
}

void KERNEL(patch_load_source)(const Patch *patch, void *lanes, int64_t y, int64_t margin)
{
    load_row(patch, filter_source_row(patch->filter, patch->frame, y), lanes, margin, margin);
}

void KERNEL(patch_load_window)(const Patch *patch, void *lanes, int frame, int64_t y)
{
    const Filter *filter = patch->filter;
    int64_t z = filter->output.rect.frame + patch->frame - filter->z.before + frame;
    load_row(patch, filter_input_line(filter, z, y), lanes, filter->x.before, window_after(filter->x));
}

void KERNEL(patch_fill_columns)(const Patch *patch, void *line)
{
    const Filter *filter = patch->filter;
    int64_t step = filter->input.channels, width = filter->input.rect.columns, first = patch->left - filter->x.before;
    int64_t beyond = patch->right + window_after(filter->x) - width;
    if (filter->x.boundary != BOUNDARY_CONSTANT)
        return;
    load_fill(patch, filter_column_fill(filter), line, -first * step);
    if (beyond > 0)
        load_fill(patch, filter_column_fill(filter), (char *)line + (width - first) * step * lane_size(patch->lane),
                  beyond * step);
}

void KERNEL(patch_store)(const Patch *patch, const void *lanes, int64_t y)
{
    const View *output = &patch->filter->output;
    char *row =
        view_row(output, patch->frame, y - output->rect.row) + patch->left * output->channels * type_size(output->type);
    KERNEL(store_lanes)(row, output->type, lanes, patch->lane, (patch->right - patch->left) * output->channels);
}
