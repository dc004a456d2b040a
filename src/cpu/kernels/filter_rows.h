/* Rows of 3 x 3 filters in one float type. Included once for each; see filter_weighted.c. */

/* `rows` point at the lanes above, at and below out[0]; neighbours in a row are `step` apart. */
static void NAME(stencil_3x3)(REAL *restrict out, const REAL *const rows[3], int64_t count, int64_t step,
                              const Patch *patch)
{
    const Filter *filter = patch->filter;
    REAL weights[9];
    const REAL *from[9];
    int taps = filter->tap_count;
    for (int t = 0; t < taps; t++) {
        Tap tap = patch_tap(patch, filter->taps[t]);
        weights[t] = (REAL)tap.weight;
        from[t] = rows[tap.row] + (tap.column - 1) * step;
    }
#define CHAIN(length)                                                                                                  \
    for (int64_t i = 0; i < count; i++) {                                                                              \
        REAL sum = 0;                                                                                                  \
        for (int t = 0; t < (length); t++)                                                                             \
            sum = REAL_FMA(weights[t], from[t][i], sum);                                                               \
        out[i] = sum;                                                                                                  \
    }
    switch (taps) {
    case 9:
        CHAIN(9)
        break;
    case 5:
        CHAIN(5)
        break;
    default:
        memset(out, 0, count * sizeof *out);
        for (int t = 0; t < taps; t++)
            for (int64_t i = 0; i < count; i++)
                out[i] = REAL_FMA(weights[t], from[t][i], out[i]);
    }
#undef CHAIN
}

/* Points at the cells of out[0]'s window, in the row-major order of the filter as it was given. */
INLINE void NAME(find_cells)(const REAL *cells[9], const REAL *const rows[3], int64_t step, const Patch *patch)
{
    for (int i = 0; i < 9; i++) {
        Tap cell = patch_tap(patch, (Tap){0, (uint16_t)(i / 3), (uint16_t)(i % 3)});
        cells[i] = rows[cell.row] + (cell.column - 1) * step;
    }
}

/* Sums of integers are exact in these lanes, and so is the floor of their ninth. */
static void NAME(mean_3x3)(REAL *restrict out, const REAL *const rows[3], int64_t count, int64_t step,
                           const Patch *patch)
{
    const Filter *filter = patch->filter;
    const REAL *at[9];
    NAME(find_cells)(at, rows, step, patch);
    bool whole = !type_is_float(filter->input.type);
    REAL bias = filter->round_down ? 0 : 4, cells = (REAL)filter->divisor;
    for (int64_t i = 0; i < count; i++) {
        REAL sum =
            (at[0][i] + at[1][i] + at[2][i]) + (at[3][i] + at[4][i] + at[5][i]) + (at[6][i] + at[7][i] + at[8][i]);
        out[i] = whole ? REAL_FLOOR((sum + bias + (REAL)0.5) * (1 / (REAL)9)) : REAL_MEAN(sum, cells, 1 / cells);
    }
}

/* As sobel_slopes. */
INLINE Slopes NAME(slopes)(const REAL *const at[9], int64_t i)
{
    REAL left = REAL_FMA(2, at[3][i], at[0][i] + at[6][i]), right = REAL_FMA(2, at[5][i], at[2][i] + at[8][i]);
    REAL above = REAL_FMA(2, at[1][i], at[0][i] + at[2][i]), below = REAL_FMA(2, at[7][i], at[6][i] + at[8][i]);
    return (Slopes){right - left, below - above,
                    REAL_FMA(2, REAL_FMA(2, at[4][i], at[3][i] + at[5][i]), above + below)};
}

static void NAME(sobel_3x3)(REAL *restrict out, const REAL *const rows[3], int64_t count, int64_t step,
                            const Patch *patch)
{
    const REAL *at[9];
    NAME(find_cells)(at, rows, step, patch);
    for (int64_t i = 0; i < count; i++) {
        Slopes slopes = NAME(slopes)(at, i);
        out[i] = (REAL)gradient_length(slopes.across, slopes.down);
    }
}

/* Adds the source to the patch's columns of row `y` and `margin` more on both sides. `spare` is a line of memory. */
static void NAME(add_source)(const Patch *patch, REAL *restrict out, REAL *restrict spare, int64_t y, int64_t margin)
{
    if (!patch->filter->source.data)
        return;
    KERNEL(patch_load_source)(patch, spare, y, margin);
    for (int64_t i = 0, count = (patch->right - patch->left + 2 * margin) * patch->filter->input.channels; i < count;
         i++)
        out[i] += spare[i];
}

/* Makes row `y` with `margin` more pixels on both sides. `rows` point at the same pixel as `out`. */
static void NAME(row_3x3)(const Patch *patch, REAL *out, const REAL *const rows[3], REAL *spare, int64_t y,
                          int64_t margin)
{
    const Filter *filter = patch->filter;
    int64_t step = filter->input.channels, count = (patch->right - patch->left + 2 * margin) * step;
    if (filter->kind == FILTER_STENCIL)
        NAME(stencil_3x3)(out, rows, count, step, patch);
    else if (filter->kind == FILTER_MEAN)
        NAME(mean_3x3)(out, rows, count, step, patch);
    else
        NAME(sobel_3x3)(out, rows, count, step, patch);
    NAME(add_source)(patch, out, spare, y, margin);
}

static void NAME(run_3x3)(const Patch *patch)
{
    const Filter *filter = patch->filter;
    int64_t step = filter->input.channels, pitch = patch_pitch(filter, patch->right - patch->left, 1);
    REAL *lines = (REAL *)patch->memory, *out = lines + 3 * pitch;
    for (int64_t y = patch->top - 1, n = 0; y <= patch->bottom; y++, n++) {
        KERNEL(patch_load)(patch, lines + n % 3 * pitch, y, 1);
        if (n < 2)
            continue;
        const REAL *rows[] = {lines + (n - 2) % 3 * pitch + step, lines + (n - 1) % 3 * pitch + step,
                              lines + n % 3 * pitch + step};
        NAME(row_3x3)(patch, out, rows, out + pitch, y - 1, 0);
        KERNEL(patch_store)(patch, out, y - 1);
    }
}

/* Applies the boundary to a row of a fused patch, whose first pixel is column `origin`. `old` is the row before. */
static void NAME(mend_ends)(const Filter *filter, REAL *row, const REAL *old, int64_t origin, int64_t end)
{
    int64_t step = filter->input.channels, width = filter->input.rect.columns;
    for (int side = 0; side < 2 && filter->x.boundary == BOUNDARY_KEEP; side++) {
        int64_t x = side ? width - 1 : 0;
        if (x >= origin && x < end)
            memcpy(row + (x - origin) * step, old + (x - origin) * step, step * sizeof *row);
    }
    for (int side = 0; side < 2 && filter->x.boundary != BOUNDARY_WRAP; side++) {
        int64_t x = side ? width : -1, real = boundary_index(filter->x.boundary, x, width);
        for (int64_t c = 0; c < step && x >= origin && x < end; c++)
            row[(x - origin) * step + c] = real < 0 ? (REAL)filter->fill : row[(real - origin) * step + c];
    }
}

/*
 * Several iterations between two copies of the patch and its halo, which shrinks by one each time. The row and the
 * column just beyond an edge are made anew from the real ones after each.
 */
static void NAME(run_fused)(const Patch *patch)
{
    const Filter *filter = patch->filter;
    int64_t step = filter->input.channels, steps = filter->steps, top = patch->top - steps, height = filter->height;
    int64_t rows = patch->bottom + steps - top, pitch = patch_pitch(filter, patch->right - patch->left, steps);
    REAL *old = (REAL *)patch->memory, *new = old + rows *pitch, *spare = new + rows *pitch;
    for (int64_t n = 0; n < rows; n++)
        KERNEL(patch_load)(patch, old + n * pitch, top + n, steps);
    bool wraps = filter->y.boundary == BOUNDARY_WRAP;
    for (int64_t done = 1; done <= steps; done++) {
        int64_t first = top + done, end = top + rows - done, bytes = pitch * (int64_t)sizeof *new;
        for (int64_t y = wraps ? first : greatest(first, 0); y < (wraps ? end : least(end, height)); y++) {
            int64_t line = (y - top) * pitch, at = line + done * step;
            if (filter->y.boundary == BOUNDARY_KEEP && (y == 0 || y == height - 1))
                memcpy(new + line, old + line, bytes);
            else
                NAME(row_3x3)
            (patch, new + at, (const REAL *[]){old + at - pitch, old + at, old + at + pitch}, spare, y, steps - done);
            NAME(mend_ends)(filter, new + line, old + line, patch->left - steps, patch->right + steps);
        }
        for (int side = 0; side < 2 && !wraps; side++) {
            int64_t y = side ? height : -1, real = boundary_index(filter->y.boundary, y, height);
            if (y >= first && y < end)
                memcpy(new + (y - top) * pitch, real < 0 ? old + (y - top) * pitch : new + (real - top) * pitch, bytes);
        }
        REAL *made = new;
        new = old;
        old = made;
    }
    for (int64_t y = patch->top; y < patch->bottom; y++)
        KERNEL(patch_store)(patch, old + (y - top) * pitch + steps * step, y);
}
