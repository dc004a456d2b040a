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

static void load_row(const Patch *patch, const View *input, void *lanes, int64_t y, int64_t margin)
{
    int64_t row = filter_held_row(patch->filter, &input->rect, y), width = input->rect.columns,
            end = patch->right + margin;
    char *out = lanes;
    for (int64_t x = patch->left - margin; x < end;) {
        int64_t column = row < 0 ? -1 : boundary_index(patch->filter->boundary_x, x, width);
        int64_t pixels = x >= 0 && x < width ? least(end, width) - x : 1;
        if (row < 0)
            pixels = end - x;
        int64_t count = pixels * input->channels;
        if (column < 0)
            load_fill(patch, patch->filter->fill, out, count);
        else
            KERNEL(load_lanes)
        (out, patch->lane, view_row(input, patch->frame, row) + column * input->channels * type_size(input->type),
         input->type, count);
        out += count * lane_size(patch->lane);
        x += pixels;
    }
}

void KERNEL(patch_load)(const Patch *patch, void *lanes, int64_t y, int64_t margin)
{
    load_row(patch, &patch->filter->input, lanes, y, margin);
}

void KERNEL(patch_load_source)(const Patch *patch, void *lanes, int64_t y, int64_t margin)
{
    load_row(patch, &patch->filter->source, lanes, y, margin);
}

void KERNEL(patch_fill_columns)(const Patch *patch, void *line)
{
    const Filter *filter = patch->filter;
    int64_t step = filter->input.channels, beyond = patch->right + filter->radius_x - filter->input.rect.columns;
    if (filter->boundary_x != BOUNDARY_CONSTANT)
        return;
    load_fill(patch, filter_column_fill(filter), line, (filter->radius_x - patch->left) * step);
    if (beyond > 0)
        load_fill(patch, filter_column_fill(filter),
                  (char *)line +
                      (filter->input.rect.columns - patch->left + filter->radius_x) * step * lane_size(patch->lane),
                  beyond * step);
}

void KERNEL(patch_store)(const Patch *patch, const void *lanes, int64_t y)
{
    const View *output = &patch->filter->output;
    char *row =
        view_row(output, patch->frame, y - output->rect.row) + patch->left * output->channels * type_size(output->type);
    KERNEL(store_lanes)(row, output->type, lanes, patch->lane, (patch->right - patch->left) * output->channels);
}
