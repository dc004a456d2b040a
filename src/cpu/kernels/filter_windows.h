/* Stencils of any size, gaussians and sobel across frames. Included once for each float type; see filter_weighted.c. */

/* Each frame of the window has a ring of its rows. This puts the patch's `n`th input row into them all. */
static void NAME(turn_rings)(const Patch *patch, REAL *lines, int64_t pitch, int64_t n)
{
    const Filter *filter = patch->filter;
    for (int z = 0; z < filter->z.side; z++) {
        REAL *line = lines + (z * (int64_t)filter->y.side + n % filter->y.side) * pitch;
        KERNEL(patch_load_window)(patch, line, z, patch->top - filter->y.before + n);
        memset(line + patch_window_lanes(patch), 0, GROUP_BYTES);
    }
}

INLINE void NAME(extend_sums)(NAME(Vector) sums[GROUP_VECTORS], REAL weight, const REAL *from)
{
#pragma GCC unroll 8
    for (int i = 0; i < GROUP_VECTORS; i++)
        sums[i] = NAME(multiply_add)(weight, ((const NAME(Vector) *)from)[i], sums[i]);
}

INLINE void NAME(store_sums)(REAL *to, const NAME(Vector) sums[GROUP_VECTORS])
{
#pragma GCC unroll 8
    for (int i = 0; i < GROUP_VECTORS; i++)
        ((NAME(Vector) *)to)[i] = sums[i];
}

/* A few sums at a time stay in registers through all the taps. */
static void NAME(run_stencil)(const Patch *patch)
{
    enum { GROUP = GROUP_BYTES / sizeof(REAL) };
    const Filter *filter = patch->filter;
    int64_t step = filter->input.channels, side = filter->y.side, count = (patch->right - patch->left) * step;
    int64_t pitch = patch_pitch(filter, patch->right - patch->left, window_radius(filter->x) + OVERRUN);
    REAL *lines = (REAL *)patch->memory, *out = lines + filter->z.side * side * pitch;
    for (int64_t n = 0; n < patch->bottom - patch->top + side - 1; n++) {
        NAME(turn_rings)(patch, lines, pitch, n);
        int64_t oldest = (n + 1) % side;
        for (int64_t first = 0; first < count && n + 1 >= side; first += GROUP) {
            NAME(Vector) sums[GROUP_VECTORS] = {0};
            for (int t = 0; t < filter->tap_count; t++) {
                Tap tap = patch_tap(patch, filter->taps[t]);
                int64_t line = tap.frame * side + oldest + tap.row - (oldest + tap.row >= side ? side : 0);
                NAME(extend_sums)(sums, (REAL)tap.weight, lines + line * pitch + tap.column * step + first);
            }
            NAME(store_sums)(out + first, sums);
        }
        if (n + 1 >= side) {
            NAME(add_source)(patch, out, out + pitch, patch->top + n + 1 - side, 0);
            KERNEL(patch_store)(patch, out, patch->top + n + 1 - side);
        }
    }
}

static void NAME(run_sobel_volume)(const Patch *patch)
{
    const Filter *filter = patch->filter;
    int64_t step = filter->input.channels, count = (patch->right - patch->left) * step;
    int64_t pitch = patch_pitch(filter, patch->right - patch->left, 1 + OVERRUN);
    REAL *lines = (REAL *)patch->memory, *out = lines + 9 * pitch;
    Type type = sizeof *out == 4 ? TYPE_FLOAT32 : TYPE_FLOAT64;
    for (int64_t n = 0; n < patch->bottom - patch->top + 2; n++) {
        NAME(turn_rings)(patch, lines, pitch, n);
        if (n < 2)
            continue;
        const REAL *at[3][9];
        for (int64_t z = 0; z < 3; z++) {
            const REAL *ring = lines + 3 * z * pitch + step;
            const REAL *rows[] = {ring + (n + 1) % 3 * pitch, ring + (n + 2) % 3 * pitch, ring + n % 3 * pitch};
            NAME(find_cells)(at[z], rows, step, patch);
        }
#pragma omp simd
        for (int64_t i = 0; i < count; i++)
            out[i] =
                (REAL)sobel_of_volume(type, NAME(slopes)(at[0], i), NAME(slopes)(at[1], i), NAME(slopes)(at[2], i));
        KERNEL(patch_store)(patch, out, patch->top + n - 2);
    }
}

/* out[i] is a chain over from[0][i], from[1][i] and so on, where from[t] is `lines` moved on by (first + t) % count
 * strides. */
static void NAME(chain_lines)(REAL *out, int64_t length, const REAL *lines, int64_t stride, int64_t first,
                              const REAL *weights, int64_t count)
{
    enum { GROUP = GROUP_BYTES / sizeof(REAL) };
    for (int64_t at = 0; at < length; at += GROUP) {
        NAME(Vector) sums[GROUP_VECTORS] = {0};
        for (int64_t t = 0, line = first; t < count; t++, line = line + 1 == count ? 0 : line + 1)
            NAME(extend_sums)(sums, weights[t], lines + line * stride + at);
        NAME(store_sums)(out + at, sums);
    }
}

/* A chain of one weight makes -0 into +0. A turned window has to do that on the same side of its other chain. */
static void NAME(clear_signs)(REAL *line, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        line[i] += 0;
}

/* Beside a single column lies only that column again, or the fill. */
static void NAME(run_gaussian_beside)(const Patch *patch)
{
    enum { GROUP = GROUP_BYTES / sizeof(REAL) };
    const Filter *filter = patch->filter;
    int64_t count = patch_window_lanes(patch), pitch = patch_pitch(filter, patch->right - patch->left, OVERRUN);
    REAL *own = (REAL *)patch->memory, *beside = own + pitch;
    memset(own, 0, 2 * pitch * sizeof *own);
    KERNEL(patch_load_window)(patch, own, 0, 0);
    KERNEL(patch_load_window)(patch, beside, 0, 1);
    NAME(clear_signs)(own, 2 * pitch);
    for (int64_t at = 0; at < count; at += GROUP) {
        NAME(Vector) sums[GROUP_VECTORS] = {0};
        for (int t = 0; t < filter->y.side; t++)
            NAME(extend_sums)(sums, ((const REAL *)filter->bells[0])[t], (t == filter->y.before ? own : beside) + at);
        NAME(store_sums)(own + at, sums);
    }
    KERNEL(patch_store)(patch, own, 0);
}

static void NAME(run_gaussian)(const Patch *patch)
{
    const Filter *filter = patch->filter;
    if (patch_is_turned(patch) && filter->y.side > 1) {
        NAME(run_gaussian_beside)(patch);
        return;
    }
    int64_t step = filter->input.channels, side = filter->y.side, count = (patch->right - patch->left) * step;
    int64_t pitch = patch_pitch(filter, patch->right - patch->left, window_radius(filter->x) + OVERRUN);
    REAL *lines = (REAL *)patch->memory, *down = lines + side * pitch, *out = down + pitch;
    for (int64_t n = 0; n < patch->bottom - patch->top + side - 1; n++) {
        NAME(turn_rings)(patch, lines, pitch, n);
        if (n + 1 < side)
            continue;
        NAME(chain_lines)(down, patch_window_lanes(patch), lines, pitch, (n + 1) % side, filter->bells[0], side);
        memset(down + patch_window_lanes(patch), 0, GROUP_BYTES);
        KERNEL(patch_fill_columns)(patch, down);
        NAME(chain_lines)(out, count, down, step, 0, filter->bells[1], filter->x.side);
        if (patch_is_turned(patch))
            NAME(clear_signs)(out, count);
        KERNEL(patch_store)(patch, out, patch->top + n + 1 - side);
    }
}

#undef REAL
#undef REAL_FMA
#undef REAL_FLOOR
#undef REAL_MEAN
#undef NAME
