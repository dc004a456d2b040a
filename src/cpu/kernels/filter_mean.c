/* Means of unsigned integers whose sums fit 32 bits. Those are exact in any order, so all of it is vector loops. */
#include "cpu/kernels/filter.h"

/* Sums of 1, 2, 4... neighbours make up the window, by the bits of its side. */
static void sum_across(const Patch *patch, int32_t *restrict sums, const int32_t *columns, int32_t *spare[2])
{
    int64_t step = patch->filter->input.channels, side = patch->filter->x.side,
            count = (patch->right - patch->left) * step;
    for (int64_t i = 0; i < count; i++)
        sums[i] = side % 2 ? columns[i] : 0;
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
static inline int32_t divide(int32_t sum, int32_t cells, int32_t has_ties)
{
    int32_t estimate = (int32_t)((float)sum * (1 / (float)cells)), rest = sum - estimate * cells;
    int32_t quotient = estimate + (rest >= cells) - (rest < 0);
    return quotient & ~(has_ties & (quotient * cells == sum));
}

static void store_means(const Patch *patch, const int32_t *restrict sums, int64_t y)
{
    const View *output = &patch->filter->output;
    int32_t cells = filter_cells(patch->filter), bias = patch->filter->round_down ? 0 : cells / 2;
    int32_t has_ties = mean_divider(patch->filter).has_ties;
    int64_t first = patch->left * output->channels, count = patch->right * output->channels - first;
    void *row = view_row(output, patch->frame, y - output->rect.row);
    if (output->type == TYPE_UINT8)
        for (int64_t i = 0; i < count; i++)
            ((uint8_t *)row)[first + i] = (uint8_t)divide(sums[i] + bias, cells, has_ties);
    else
        for (int64_t i = 0; i < count; i++)
            ((uint16_t *)row)[first + i] = (uint16_t)divide(sums[i] + bias, cells, has_ties);
}

static void run(const Patch *patch)
{
    const Filter *filter = patch->filter;
    int64_t pitch = patch_pitch(filter, patch->right - patch->left, window_radius(filter->x)),
            count = patch_window_lanes(patch);
    int32_t *columns = (int32_t *)patch->memory, *loaded = columns + pitch, *sums = loaded + pitch;
    memset(columns, 0, count * sizeof *columns);
    for (int64_t y = patch->top - filter->y.side + 1; y < patch->bottom; y++) {
        KERNEL(patch_load_window)(patch, loaded, 0, y + window_after(filter->y));
        for (int64_t i = 0; i < count; i++)
            columns[i] += loaded[i];
        if (y < patch->top)
            continue;
        sum_across(patch, sums, columns, (int32_t *[]){loaded, sums + pitch});
        store_means(patch, sums, y);
        KERNEL(patch_load_window)(patch, loaded, 0, y - filter->y.before);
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
                         .rows = filter->y.side,
                         .lines = 4,
                         .margin = window_radius(filter->x),
                         .run = fits ? run : NULL};
}
