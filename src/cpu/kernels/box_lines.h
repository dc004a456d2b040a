/*
 * A box filter for one lane type and one way of combining, in the order that filter_point.h lays down.
 * Included once for each, with LANE, COMBINE, NEUTRAL and NAME defined, and FINISH for a mean.
 */

static void NAME(combine_rows)(LANE *out, const LANE *a, const LANE *b, int64_t count)
{
#pragma omp simd
    for (int64_t i = 0; i < count; i++)
        out[i] = COMBINE(a[i], b[i]);
}

/* `line` holds the patch's columns and their margins, already combined downwards. */
static void NAME(combine_across)(const Patch *patch, LANE *restrict out, LANE *restrict line)
{
    const Filter *filter = patch->filter;
    int64_t step = filter->input.channels, side = filter->x.side, width = patch->right - patch->left;
    KERNEL(patch_fill_columns)(patch, line);
    for (int64_t first = 0, cut = box_cut(patch->first_column + patch->left, (int)side); first < width;
         first = cut, cut += side) {
        int64_t end = least(cut, width);
        for (int64_t channel = 0; channel < step; channel++) {
            LANE sum = NEUTRAL;
            for (int64_t x = cut - 1; x >= first; x--) {
                sum = COMBINE(sum, line[x * step + channel]);
                out[x * step + channel] = sum;
            }
            sum = NEUTRAL;
            for (int64_t x = cut - side + 1; x < end; x++) {
                sum = COMBINE(sum, line[(x + side - 1) * step + channel]);
                if (x >= first)
                    out[x * step + channel] = COMBINE(out[x * step + channel], sum);
            }
        }
    }
}

static void NAME(run)(const Patch *patch)
{
    const Filter *filter = patch->filter;
    int64_t side = filter->y.side, count = patch_window_lanes(patch);
    int64_t pitch = patch_pitch(filter, patch->right - patch->left, window_radius(filter->x));
    LANE *loaded = (LANE *)patch->memory, *running = loaded + pitch, *out = running + pitch, *ends = out + pitch;
    for (int64_t first = patch->top, cut = first + box_cut(first, (int)side); first < patch->bottom;
         first = cut, cut += side) {
        int64_t end = least(cut, patch->bottom);
        /* Rows of the block that lie below the patch gather in its last row. */
        for (int64_t y = cut - 1; y >= first; y--) {
            LANE *own = ends + (least(y, end - 1) - first) * pitch;
            KERNEL(patch_load_window)(patch, y == cut - 1 ? own : loaded, 0, y - filter->y.before);
            if (y < cut - 1)
                NAME(combine_rows)(own, y >= end - 1 ? own : own + pitch, loaded, count);
        }
        for (int64_t y = cut - side; y < end; y++) {
            if (y > cut - side)
                KERNEL(patch_load_window)
            (patch, y == cut - side + 1 ? running : loaded, 0, y + window_after(filter->y));
            if (y > cut - side + 1)
                NAME(combine_rows)(running, running, loaded, count);
            if (y < first)
                continue;
            LANE *own = ends + (y - first) * pitch;
            if (y > cut - side)
                NAME(combine_rows)(own, own, running, count);
            NAME(combine_across)(patch, out, own);
#ifdef FINISH
            FINISH(filter, out, (patch->right - patch->left) * filter->input.channels);
#endif
            KERNEL(patch_store)(patch, out, y);
        }
    }
}

#undef LANE
#undef COMBINE
#undef NEUTRAL
#undef NAME
#undef FINISH
