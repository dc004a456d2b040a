/* Rows of weighted sums and 3 x 3 means in one float type. Included once for each, with REAL, REAL_FMA and NAME
 * defined. */

/* `rows` point at the lanes above, at and below out[0]; neighbours in a row are `step` apart. */
static void NAME(stencil_3x3)(REAL *restrict out, const REAL *const rows[3], int64_t count, int64_t step,
                              const Filter *filter)
{
    REAL weights[9];
    const REAL *from[9];
    int taps = filter->tap_count;
    for (int t = 0; t < taps; t++) {
        weights[t] = (REAL)filter->taps[t].weight;
        from[t] = rows[filter->taps[t].row] + (filter->taps[t].column - 1) * step;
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

/* Sums of integers are exact in these lanes, and so is the floor of their ninth. */
static void NAME(mean_3x3)(REAL *restrict out, const REAL *const rows[3], int64_t count, int64_t step,
                           const Filter *filter)
{
    const REAL *above = rows[0], *level = rows[1], *below = rows[2];
    bool whole = !type_is_float(filter->input.type);
    REAL bias = filter->round_down ? 0 : 4;
    for (int64_t i = 0; i < count; i++) {
        REAL sum = (above[i - step] + above[i] + above[i + step]) + (level[i - step] + level[i] + level[i + step]) +
                   (below[i - step] + below[i] + below[i + step]);
        out[i] = whole ? REAL_FLOOR((sum + bias) / 9) : sum / 9;
    }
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
        (filter->kind == FILTER_STENCIL ? NAME(stencil_3x3)
                                        : NAME(mean_3x3))(out, rows, (patch->right - patch->left) * step, step, filter);
        KERNEL(patch_store)(patch, out, y - 1);
    }
}

/* The window's rows are kept in a ring, and a few sums at a time stay in registers through all the taps. */
static void NAME(run_stencil)(const Patch *patch)
{
    enum { GROUP = 256 / sizeof(REAL) };
    const Filter *filter = patch->filter;
    int64_t step = filter->input.channels, side = 2 * filter->radius_y + 1, count = (patch->right - patch->left) * step;
    int64_t pitch = patch_pitch(filter, patch->right - patch->left, filter->radius_x + GROUP / 2);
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
        if (n + 1 >= side)
            KERNEL(patch_store)(patch, out, patch->top + n + 1 - side);
    }
}

#undef REAL
#undef REAL_FMA
#undef REAL_FLOOR
#undef NAME
