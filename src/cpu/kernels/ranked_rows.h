/* Percentiles of a few cells, and extremes under any footprint. Included once for each float type, after keys.h. */

/* Batcher's merge exchange, on each position along the lines. */
static void NAME(sort_lines)(KEY lines[][STRIP], int count)
{
    for (int width = 1; width < count; width *= 2)
        for (int gap = width; gap > 0; gap /= 2)
            for (int first = gap % width; first + gap < count; first += 2 * gap)
                for (int i = first; i < first + gap && i + gap < count; i++) {
                    if ((i ^ (i + gap)) >= 2 * width)
                        continue;
                    KEY *restrict low = lines[i], *restrict high = lines[i + gap];
#pragma omp simd
                    for (int n = 0; n < STRIP; n++) {
                        KEY a = low[n], b = high[n];
                        low[n] = a < b ? a : b;
                        high[n] = a < b ? b : a;
                    }
                }
}

/* NaN lies last, so the percentile of a window with n numbers is final once line n is NaN. */
static void NAME(pick_percentile)(const Filter *filter, KEY *restrict out, KEY sorted[][STRIP])
{
    int count = filter_members(filter);
    for (int n = 0; n < STRIP; n++)
        out[n] = NAME(LAST_KEY);
    for (int numbers = filter->omits_nan ? 1 : count; numbers <= count; numbers++) {
        const KEY *chosen = sorted[filter_rank(filter, numbers)];
        for (int n = 0; n < STRIP; n++)
            out[n] = sorted[numbers - 1][n] == NAME(LAST_KEY) ? out[n] : chosen[n];
    }
}

static void NAME(run_few)(const Patch *patch)
{
    const Filter *filter = patch->filter;
    int64_t step = filter->input.channels, side = filter->y.side, count = (patch->right - patch->left) * step;
    int64_t pitch = patch_pitch(filter, patch->right - patch->left, window_radius(filter->x) + STRIP);
    KEY *lines = (KEY *)patch->memory, *out = lines + filter->z.side * side * pitch, sorted[FEW_CELLS][STRIP];
    for (int64_t n = 0; n < patch->bottom - patch->top + side - 1; n++) {
        for (int z = 0; z < filter->z.side; z++) {
            KEY *line = lines + (z * side + n % side) * pitch;
            KERNEL(patch_load_window)(patch, line, z, patch->top - filter->y.before + n);
            NAME(make_keys)(line, patch_window_lanes(patch), 0, NAME(LAST_KEY));
            memset(line + patch_window_lanes(patch), 0, sizeof sorted[0]);
        }
        if (n + 1 < side)
            continue;
        const KEY *cells[FEW_CELLS];
        int found = 0;
        for (int i = 0; i < filter_run_count(patch->given); i++) {
            CellRun run = filter_run(patch->given, i);
            for (int y = run.row; y < run.row + run.rows; y++) {
                Tap cell = patch_tap(patch, (Tap){run.frame, (uint16_t)y, run.column});
                cells[found++] = lines + (cell.frame * side + (n + 1 + cell.row) % side) * pitch + cell.column * step;
            }
        }
        for (int64_t at = 0; at < count; at += STRIP) {
            for (int i = 0; i < found; i++)
                memcpy(sorted[i], cells[i] + at, sizeof sorted[i]);
            NAME(sort_lines)(sorted, found);
            NAME(pick_percentile)(filter, out + at, sorted);
        }
        NAME(make_values)(out, count, 0);
        KERNEL(patch_store)(patch, out, patch->top + n + 1 - side);
    }
}

/* `to` may be `a`, with `b` further on. */
static void NAME(take_least)(KEY *to, const KEY *a, const KEY *b, int64_t count)
{
#pragma omp simd
    for (int64_t i = 0; i < count; i++)
        to[i] = a[i] < b[i] ? a[i] : b[i];
}

/* `cells` holds the least of `span` cells from each one down. Two of those cover a run of up to twice as many. */
static void NAME(apply_runs)(const Patch *patch, KEY *out, const KEY *cells, int64_t pitch, CellRun run, int span)
{
    int64_t step = patch->filter->input.channels, count = (patch->right - patch->left) * step;
    Tap first = patch_tap(patch, (Tap){0, run.row, run.column});
    Tap last = patch_tap(patch, (Tap){0, (uint16_t)(run.row + run.rows - span), run.column});
    const KEY *a = cells + first.row * pitch + first.column * step, *b = cells + last.row * pitch + last.column * step;
    for (int64_t y = 0; y < patch->bottom - patch->top; y++, out += pitch, a += pitch, b += pitch)
#pragma omp simd
        for (int64_t i = 0; i < count; i++) {
            KEY both = a[i] < b[i] ? a[i] : b[i];
            out[i] = both < out[i] ? both : out[i];
        }
}

static void NAME(run_extreme)(const Patch *patch)
{
    const Filter *filter = patch->filter;
    int64_t rows = patch->bottom - patch->top, height = rows + filter->y.side - 1, lanes = patch_window_lanes(patch);
    int64_t pitch = patch_pitch(filter, patch->right - patch->left, window_radius(filter->x));
    KEY *out = (KEY *)patch->memory, *cells = out + rows * pitch,
        reversal = filter->kind == FILTER_DILATE ? NAME(LAST_KEY) : 0;
    memset(out, 0xFF, rows * pitch * sizeof *out);
    for (int first = 0, end = 0; first < filter_run_count(patch->given); first = end) {
        int z = filter_run(patch->given, first).frame, longest = 0;
        for (; end < filter_run_count(patch->given) && filter_run(patch->given, end).frame == z; end++)
            longest = (int)greatest(longest, filter_run(patch->given, end).rows);
        for (int64_t y = 0; y < height; y++) {
            KERNEL(patch_load_window)(patch, cells + y * pitch, z, patch->top - filter->y.before + y);
            NAME(make_keys)(cells + y * pitch, lanes, reversal, filter->omits_nan ? NAME(LAST_KEY) : 0);
        }
        for (int span = 1; span <= longest; span *= 2) {
            Tap half = patch_tap(patch, (Tap){.row = (uint16_t)(span / 2)});
            int64_t shift = half.column * (int64_t)filter->input.channels;
            for (int64_t y = 0; y < height - half.row && span > 1; y++)
                NAME(take_least)
            (cells + y * pitch, cells + y * pitch, cells + (y + half.row) * pitch + shift, lanes - shift);
            for (int i = first; i < end; i++)
                if (filter_run(patch->given, i).rows / span == 1)
                    NAME(apply_runs)(patch, out, cells, pitch, filter_run(patch->given, i), span);
        }
    }
    for (int64_t y = 0; y < rows; y++) {
        NAME(make_values)(out + y * pitch, (patch->right - patch->left) * filter->input.channels, reversal);
        KERNEL(patch_store)(patch, out + y * pitch, patch->top + y);
    }
}
