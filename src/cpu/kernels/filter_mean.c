/* Means of unsigned integers whose sums fit 32 bits. Those are exact in any order, so all of it is vector loops. */
#include "cpu/kernels/filter.h"

/* Sums of 1, 2, 4... neighbours make up the window, by the bits of its side, which is odd. */
static void sum_across(const Patch *patch, int32_t *restrict sums, const int32_t *columns, int32_t *spare[2])
{
    int64_t step = patch->filter->input.channels, side = 2 * patch->filter->radius_x + 1,
            count = (patch->right - patch->left) * step;
    memcpy(sums, columns, count * sizeof *sums);
    const int32_t *halves = columns;
    for (int64_t width = 2, turn = 0; width <= side; width *= 2, turn ^= 1) {
        int32_t *spans = spare[turn];
#pragma omp simd
        for (int64_t i = 0; i < count + (side - width) * step; i++)
            spans[i] = halves[i] + halves[i + width / 2 * step];
        if (side & width)
            for (int64_t i = 0; i < count; i++)
                sums[i] += spans[i + side % width * step];
        halves = spans;
    }
}

/* The quotient has 16 bits at most, so the estimate is off by no more than one. */
static inline int32_t divide(int32_t sum, int32_t cells)
{
    int32_t estimate = (int32_t)((float)sum * (1 / (float)cells)), rest = sum - estimate * cells;
    return estimate + (rest >= cells) - (rest < 0);
}

static void store_means(const Patch *patch, const int32_t *restrict sums, int64_t y)
{
    const View *output = &patch->filter->output;
    int32_t cells = filter_cells(patch->filter), bias = patch->filter->round_down ? 0 : cells / 2;
    int64_t first = patch->left * output->channels, count = patch->right * output->channels - first;
    void *row = view_row(output, patch->frame, y - output->rect.row);
    if (output->type == TYPE_UINT8)
        for (int64_t i = 0; i < count; i++)
            ((uint8_t *)row)[first + i] = (uint8_t)divide(sums[i] + bias, cells);
    else
        for (int64_t i = 0; i < count; i++)
            ((uint16_t *)row)[first + i] = (uint16_t)divide(sums[i] + bias, cells);
}

static void run(const Patch *patch)
{
    const Filter *filter = patch->filter;
    int64_t margin = filter->radius_x, width = patch->right - patch->left, pitch = patch_pitch(filter, width, margin),
            count = (width + 2 * margin) * filter->input.channels;
    int32_t *columns = (int32_t *)patch->memory, *loaded = columns + pitch, *sums = loaded + pitch;
    memset(columns, 0, count * sizeof *columns);
    for (int64_t y = patch->top - 2 * (int64_t)filter->radius_y; y < patch->bottom; y++) {
        KERNEL(patch_load)(patch, loaded, y + filter->radius_y, margin);
        for (int64_t i = 0; i < count; i++)
            columns[i] += loaded[i];
        if (y < patch->top)
            continue;
        sum_across(patch, sums, columns, (int32_t *[]){loaded, sums + pitch});
        store_means(patch, sums, y);
        KERNEL(patch_load)(patch, loaded, y - filter->radius_y, margin);
        for (int64_t i = 0; i < count; i++)
            columns[i] -= loaded[i];
    }
}

PatchKernel KERNEL(choose_small_mean)(const Filter *filter)
{
    Type type = filter->input.type;
    bool fits = filter->kind == FILTER_MEAN && (type == TYPE_UINT8 || type == TYPE_UINT16) &&
                filter->output.type == type && filter_cells(filter) < INT32_MAX >> 8 * type_size(type);
    return (PatchKernel){.lane = LANE_INT32,
                         .rows = 2 * filter->radius_y + 1,
                         .lines = 4,
                         .margin = filter->radius_x,

                         .run = fits ? run : NULL};
}
