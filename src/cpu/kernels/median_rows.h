/* Medians in one float type. Included once for each, with REAL, KEY, LESSER, GREATER and NAME defined. */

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

static const KEY NAME(TOP_BIT) = ~(~(KEY)0 >> 1);

/* Turns values into keys of the same order. Every NaN becomes 0. */
static void NAME(make_keys)(void *line, int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        REAL value;
        KEY bits;
        memcpy(&value, (REAL *)line + i, sizeof value);
        memcpy(&bits, &value, sizeof bits);
        bits = value != value ? 0 : bits & NAME(TOP_BIT) ? ~bits : bits | NAME(TOP_BIT);
        memcpy((KEY *)line + i, &bits, sizeof bits);
    }
}

static void NAME(count_below)(const Filter *filter, KEY *restrict below, const KEY *bounds, const KEY *lines,
                              int64_t pitch, int64_t count)
{
    memset(below, 0, count * sizeof *below);
    for (int64_t y = 0; y <= 2 * (int64_t)filter->radius_y; y++)
        for (int64_t x = 0; x <= 2 * (int64_t)filter->radius_x; x++) {
            const KEY *keys = lines + y * pitch + x * filter->input.channels;
            for (int64_t i = 0; i < count; i++)
                below[i] += keys[i] < bounds[i];
        }
}

static void NAME(by_bits)(const Filter *filter, REAL *out, const KEY *lines, int64_t pitch, int64_t count)
{
    /* The low bits of whole numbers, as floats, are zero. */
    KEY last = filter->input.type == TYPE_UINT8 ? 1 << 16 : filter->input.type == TYPE_UINT16 ? 1 << 8 : 1;
    KEY found[BLOCK] = {0}, below[BLOCK], half = filter_cells(filter) / 2;
    for (KEY bit = NAME(TOP_BIT); bit >= last; bit /= 2) {
        for (int64_t i = 0; i < count; i++)
            found[i] |= bit;
        NAME(count_below)(filter, below, found, lines, pitch, count);
        for (int64_t i = 0; i < count; i++)
            found[i] ^= below[i] > half ? bit : 0;
    }
    KEY ones[BLOCK];
    for (int64_t i = 0; i < BLOCK; i++)
        ones[i] = 1;
    NAME(count_below)(filter, below, ones, lines, pitch, count);
    for (int64_t i = 0; i < count; i++)
        found[i] = below[i] ? ~(KEY)0 : found[i] & NAME(TOP_BIT) ? found[i] ^ NAME(TOP_BIT) : ~found[i];
    memcpy(out, found, count * sizeof *out);
}

static void NAME(run)(const Patch *patch)
{
    const Filter *filter = patch->filter;
    int side = 2 * filter->radius_y + 1;
    int64_t step = filter->input.channels, count = (patch->right - patch->left) * step;
    int64_t pitch = patch_pitch(filter, patch->right - patch->left, filter->radius_x);
    bool network = filter->radius_x == filter->radius_y && (side == 3 || side == 5);
    REAL *lines = (REAL *)patch->memory, *out = lines + side * pitch;
    for (int64_t n = 0; n < patch->bottom - patch->top + side - 1; n++) {
        KERNEL(patch_load)(patch, lines + n % side * pitch, patch->top - filter->radius_y + n, filter->radius_x);
        if (!network)
            NAME(make_keys)(lines + n % side * pitch, count + 2 * step * filter->radius_x);
        if (n + 1 < side)
            continue;
        for (int64_t at = 0; at < count; at += BLOCK) {
            if (network)
                NAME(by_network)(out + at, lines + at, pitch, side, step, least(BLOCK, count - at));
            else
                NAME(by_bits)(filter, out + at, (const KEY *)lines + at, pitch, least(BLOCK, count - at));
        }
        KERNEL(patch_store)(patch, out, patch->top + n + 1 - side);
    }
}

#undef REAL
#undef KEY
#undef LESSER
#undef GREATER
#undef NAME
