/* Medians of 3 x 3 and 5 x 5. Included once for each float type, with REAL, LESSER, GREATER and NAME defined. */

/* A list holds one line for each rank, and so a sorted run of values for each position along the lines. */
typedef REAL NAME(Line)[BLOCK + 4 * 4];

static void NAME(exchange)(REAL *restrict low, REAL *restrict high, int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        REAL a = low[i], b = high[i];
        low[i] = LESSER(a, b);
        high[i] = GREATER(a, b);
    }
}

/* Batcher's odd-even merge of two sorted lists, in place. `out` gets their lines in sorted order. */
/* NOLINTNEXTLINE(misc-no-recursion): the lists halve each time */
static void NAME(merge)(REAL **out, REAL *const *a, int m, REAL *const *b, int n, int64_t stride, int64_t count)
{
    if (m * n <= 1) {
        for (int i = 0; i < m + n; i++)
            out[i] = i < m ? a[i * stride] : b[(i - m) * stride];
        if (m * n == 1)
            NAME(exchange)(a[0], b[0], count);
        return;
    }
    REAL *even[LONGEST_LIST] = {0}, *odd[LONGEST_LIST] = {0};
    int evens = (m + 1) / 2 + (n + 1) / 2, odds = m / 2 + n / 2, made = 0;
    NAME(merge)(even, a, (m + 1) / 2, b, (n + 1) / 2, 2 * stride, count);
    NAME(merge)(odd, a + stride, m / 2, b + stride, n / 2, 2 * stride, count);
    for (int i = 0; i < evens; i++) {
        out[made++] = even[i];
        if (i > 0 && i <= odds)
            NAME(exchange)(odd[i - 1], even[i], count);
        if (i < odds)
            out[made++] = odd[i];
    }
}

/* Merges a list with itself moved on by `shift`, into lines taken from `*spare`. */
static void NAME(merge_shifted)(REAL **out, REAL *const *list, int length, int64_t shift, int64_t count,
                                NAME(Line) * *spare)
{
    REAL *copies[LONGEST_LIST] = {0};
    for (int i = 0; i < 2 * length; i++)
        copies[i] = memcpy(*(*spare)++, list[i % length] + i / length * shift, count * sizeof(REAL));
    NAME(merge)(out, copies, length, copies + length, length, 1, count);
}

/* Each column is sorted once, and each pair of columns merged once, for all the windows that hold them. */
static void NAME(by_network)(REAL *out, const REAL *lines, int64_t pitch, int side, int64_t step, int64_t count)
{
    NAME(Line) memory[LISTS], *spare = memory;
    REAL *column[5] = {0}, *pair[10] = {0}, *four[20] = {0}, **most = side == 3 ? pair : four;
    int64_t reach = (side - 1) * step;
    for (int i = 0; i < side; i++) {
        column[i] = memcpy(*spare++, lines + i * pitch, (count + reach) * sizeof(REAL));
        for (int j = i; j > 0; j--)
            NAME(exchange)(column[j - 1], column[j], count + reach);
    }
    NAME(merge_shifted)(pair, column, side, step, count + reach - step, &spare);
    if (side == 5)
        NAME(merge_shifted)(four, pair, 10, 2 * step, count, &spare);
    /* The median is the least upper end among the ways of taking half of the cells from the two lists. */
    int middle = side * side / 2;
    memcpy(out, most[middle], count * sizeof(REAL));
    for (int taken = 1; taken <= side; taken++)
        for (int64_t i = 0; i < count; i++)
            out[i] = LESSER(out[i], GREATER(most[middle - taken][i], column[taken - 1][i + reach]));
}

static void NAME(run_median)(const Patch *patch)
{
    const Filter *filter = patch->filter;
    int side = filter->y.side;
    int64_t step = filter->input.channels, count = (patch->right - patch->left) * step;
    int64_t pitch = patch_pitch(filter, patch->right - patch->left, side / 2);
    REAL *lines = (REAL *)patch->memory, *out = lines + side * pitch;
    for (int64_t n = 0; n < patch->bottom - patch->top + side - 1; n++) {
        KERNEL(patch_load_window)(patch, lines + n % side * pitch, 0, patch->top - side / 2 + n);
        if (n + 1 < side)
            continue;
        for (int64_t at = 0; at < count; at += BLOCK)
            NAME(by_network)(out + at, lines + at, pitch, side, step, least(BLOCK, count - at));
        KERNEL(patch_store)(patch, out, patch->top + n + 1 - side);
    }
}
