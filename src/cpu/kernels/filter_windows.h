/* Stencils of any size and gaussians in one float type. Included once for each; see filter_weighted.c. */

/* The window's rows are kept in a ring, and a few sums at a time stay in registers through all the taps. */
static void NAME(run_stencil)(const Patch *patch)
{
    enum { GROUP = 256 / sizeof(REAL) };
    const Filter *filter = patch->filter;
    int64_t step = filter->input.channels, side = 2 * filter->radius_y + 1, count = (patch->right - patch->left) * step;
    int64_t pitch = patch_pitch(filter, patch->right - patch->left, filter->radius_x + OVERRUN);
    REAL *lines = (REAL *)patch->memory, *out = lines + side * pitch;
    for (int64_t n = 0; n < patch->bottom - patch->top + side - 1; n++) {
        REAL *line = lines + n % side * pitch;
        KERNEL(patch_load)(patch, line, patch->top - filter->radius_y + n, filter->radius_x);
        memset(line + count + 2 * step * filter->radius_x, 0, GROUP * sizeof(REAL));
        int64_t oldest = (n + 1) % side;
        for (int64_t first = 0; first < count && n + 1 >= side; first += GROUP) {
            REAL sums[GROUP] = {0};
            for (const Tap *tap = filter->taps; tap < filter->taps + filter->tap_count; tap++) {
                const REAL *from = lines + (oldest + tap->row - (oldest + tap->row >= side ? side : 0)) * pitch +
                                   tap->column * step + first;
                for (int i = 0; i < GROUP; i++)
                    sums[i] = REAL_FMA((REAL)tap->weight, from[i], sums[i]);
            }
            memcpy(out + first, sums, sizeof sums);
        }
        if (n + 1 >= side) {
            NAME(add_source)(patch, out, out + pitch, patch->top + n + 1 - side, 0);
            KERNEL(patch_store)(patch, out, patch->top + n + 1 - side);
        }
    }
}

/* out[i] is a chain over from[0][i], from[1][i] and so on, where from[t] is `lines` moved on by (first + t) % count
 * strides. */
static void NAME(chain_lines)(REAL *out, int64_t length, const REAL *lines, int64_t stride, int64_t first,
                              const REAL *weights, int64_t count)
{
    enum { GROUP = 256 / sizeof(REAL) };
    for (int64_t at = 0; at < length; at += GROUP) {
        REAL sums[GROUP] = {0};
        for (int64_t t = 0, line = first; t < count; t++, line = line + 1 == count ? 0 : line + 1)
            for (int i = 0; i < GROUP; i++)
                sums[i] = REAL_FMA(weights[t], lines[line * stride + at + i], sums[i]);
        memcpy(out + at, sums, sizeof sums);
    }
}

static void NAME(run_gaussian)(const Patch *patch)
{
    const Filter *filter = patch->filter;
    const REAL *weights = filter->line_weights;
    int64_t step = filter->input.channels, side = 2 * filter->radius_y + 1, count = (patch->right - patch->left) * step;
    int64_t pitch = patch_pitch(filter, patch->right - patch->left, filter->radius_x + OVERRUN);
    REAL *lines = (REAL *)patch->memory, *down = lines + side * pitch, *out = down + pitch;
    memset(lines, 0, (side + 1) * pitch * sizeof *lines);
    for (int64_t n = 0; n < patch->bottom - patch->top + side - 1; n++) {
        KERNEL(patch_load)(patch, lines + n % side * pitch, patch->top - filter->radius_y + n, filter->radius_x);
        if (n + 1 < side)
            continue;
        NAME(chain_lines)(down, count + 2 * step * filter->radius_x, lines, pitch, (n + 1) % side, weights, side);
        KERNEL(patch_fill_columns)(patch, down);
        NAME(chain_lines)(out, count, down, step, 0, weights + side, 2 * filter->radius_x + 1);
        KERNEL(patch_store)(patch, out, patch->top + n + 1 - side);
    }
}

#undef REAL
#undef REAL_FMA
#undef REAL_FLOOR
#undef REAL_MEAN
#undef NAME
