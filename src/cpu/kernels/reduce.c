/* A thread takes one span of some neighbouring lines, a patch at a time, and halves each patch until one row is left.
 */
#include "cpu/kernels/common.h"

enum { BUNDLE = 8, PATCH = 2048, WIDEST = 256, DEEPEST = 10 };
_Static_assert(PATCH >= BUNDLE * WIDEST, "a patch holds the values that are left over from its bundles");
_Static_assert(LONGEST_WHOLE_RUN / PATCH < 1 << DEEPEST && LONGEST_WHOLE_STRIDED < 1 << DEEPEST, "the stack is enough");

/* The words of a tally lie PATCH or WIDEST apart, so that loops over tallies become vectors. */
typedef struct Workspace {
    double values[PATCH];
    double patches[2][TALLY_WORDS * PATCH];
    double stack[DEEPEST][TALLY_WORDS * WIDEST];
} Workspace;

/* `height` items of `width` lines. */
typedef struct Patch {
    const char *data;
    int64_t index, height, width;
} Patch;

INLINE Tally get(TallyKind kind, const double *words, int64_t apart, int64_t i)
{
    Tally tally = tally_empty();
    tally.at[0] = words[i];
    if (tally_words(kind) > 1)
        tally.at[1] = words[apart + i];
    if (tally_words(kind) > 2) {
        tally.at[2] = words[2 * apart + i];
        tally.at[3] = words[3 * apart + i];
    }
    return tally;
}

INLINE void put(TallyKind kind, double *words, int64_t apart, int64_t i, Tally tally)
{
    words[i] = tally.at[0];
    if (tally_words(kind) > 1)
        words[apart + i] = tally.at[1];
    if (tally_words(kind) > 2) {
        words[2 * apart + i] = tally.at[2];
        words[3 * apart + i] = tally.at[3];
    }
}

static void load_values(double *to, const char *from, Type type, int64_t count, int64_t stride)
{
    if (stride == type_size(type))
        KERNEL(load_lanes)(to, LANE_DOUBLE, from, type, count);
    else
        for (int64_t i = 0; i < count; i++)
            to[i] = element_load(from + i * stride, type, 0);
}

INLINE void load_patch(TallyKind kind, const Reducing *work, const ReducedLines *lines, Patch patch,
                       double *restrict values, double *restrict to)
{
    Stride along = lines->along, lanes = lines->kept.axes[0];
    if (work->reads_tallies) {
        for (int64_t y = 0; y < patch.height; y++)
            for (int64_t x = 0; x < patch.width; x++)
                put(kind, to, PATCH, y * patch.width + x,
                    get(kind, (const double *)(patch.data + y * along.from + x * lanes.from), 1, 0));
        return;
    }
    double *loaded = kind == TALLY_SUM ? to : values;
    int64_t count = patch.height * patch.width;
    if (patch.width == 1 || along.from == patch.width * lanes.from)
        load_values(loaded, patch.data, work->input.type, count, patch.width == 1 ? along.from : lanes.from);
    else
        for (int64_t y = 0; y < patch.height; y++)
            load_values(loaded + y * patch.width, patch.data + y * along.from, work->input.type, patch.width,
                        lanes.from);
    if (kind == TALLY_SUM)
        return;
    const Question question = work->question;
#pragma omp simd
    for (int64_t i = 0; i < count; i++)
        put(kind, to, PATCH, i, tally_of_value(kind, &question, values[i], 0));
    for (int64_t x = 0; x < patch.width && kind == TALLY_PLACE; x++)
        for (int64_t y = 0; y < patch.height; y++)
            to[PATCH + y * patch.width + x] = (double)(patch.index + y * along.index + x * lanes.index);
}

INLINE double add_four(const char *from, Type type, int64_t step)
{
    return (element_load(from, type, 0) + element_load(from + step, type, 0)) +
           (element_load(from + 2 * step, type, 0) + element_load(from + 3 * step, type, 0));
}

/* The one word of the tally of BUNDLE values. What is exact in 32 bits is done in those. */
INLINE double bundle_word(TallyKind kind, const Question *question, const char *from, Type type, int64_t step)
{
    if (kind == TALLY_SUM && type_is_float(type))
        return add_four(from, type, step) + add_four(from + 4 * step, type, step);
    uint32_t sum = 0, best = 0, flip = seeks_least(question) ? UINT32_MAX : 0;
    uint32_t of_nan = question->omits_nan ? 0 : UINT32_MAX;
#pragma GCC unroll 8
    for (int i = 0; i < BUNDLE; i++) {
        uint32_t key = (uint32_t)quantile_key(from + i * step, type);
        sum += key;
        key = type == TYPE_FLOAT32 && key == UINT32_MAX ? of_nan : key ^ flip;
        best = key > best ? key : best;
    }
    if (kind == TALLY_SUM)
        return (int32_t)sum + BUNDLE * type_lowest(type);
    return tally_of_value(kind, question, quantile_key_value(best ^ flip, type), 0).at[0];
}

INLINE void load_typed_bundles(TallyKind kind, const Reducing *work, Type type, int64_t step, Patch patch,
                               double *restrict to)
{
    const Question question = work->question;
    int64_t size = type_size(type);
    /* Where the order does not matter, a run is folded into rows, whose vectors need no shuffling. */
    if (patch.width == 1 && (kind == TALLY_EXTREME || !type_is_float(type))) {
        patch = (Patch){patch.data, 0, BUNDLE, patch.height / BUNDLE};
        step = patch.width * size;
    } else if (patch.width == 1) {
#pragma omp simd
        for (int64_t y = 0; y < patch.height / BUNDLE; y++)
            to[y] = bundle_word(kind, &question, patch.data + y * BUNDLE * size, type, size);
        return;
    }
    for (int64_t y = 0; y < patch.height / BUNDLE; y++)
#pragma omp simd
        for (int64_t x = 0; x < patch.width; x++)
            to[y * patch.width + x] =
                bundle_word(kind, &question, patch.data + y * BUNDLE * step + x * size, type, step);
}

/* Whether the first three levels of the tree can be done as the values are loaded. */
INLINE bool loads_bundles(TallyKind kind, const Reducing *work, const ReducedLines *lines, int64_t width)
{
    return (kind == TALLY_SUM || (kind == TALLY_EXTREME && work->input.type != TYPE_FLOAT64)) && !work->reads_tallies &&
           (width == 1 ? lines->along.from : lines->kept.axes[0].from) == lines->item_bytes;
}

INLINE void load_bundles(TallyKind kind, const Reducing *work, int64_t step, Patch patch, double *to)
{
    Type type = work->input.type;
    if (type == TYPE_UINT8)
        load_typed_bundles(kind, work, TYPE_UINT8, step, patch, to);
    else if (type == TYPE_UINT16)
        load_typed_bundles(kind, work, TYPE_UINT16, step, patch, to);
    else if (type == TYPE_INT16)
        load_typed_bundles(kind, work, TYPE_INT16, step, patch, to);
    else if (type == TYPE_FLOAT32)
        load_typed_bundles(kind, work, TYPE_FLOAT32, step, patch, to);
    else
        load_typed_bundles(kind, work, kind == TALLY_SUM ? TYPE_FLOAT64 : TYPE_INT32, step, patch, to);
}

INLINE void halve(TallyKind kind, double *restrict to, const double *restrict from, int64_t height, int64_t width)
{
    if (width == 1) {
#pragma omp simd
        for (int64_t y = 0; y < height / 2; y++)
            put(kind, to, PATCH, y,
                tally_merge(kind, get(kind, from, PATCH, 2 * y), get(kind, from, PATCH, 2 * y + 1)));
    } else {
        for (int64_t y = 0; y < height / 2; y++)
#pragma omp simd
            for (int64_t x = 0; x < width; x++)
                put(kind, to, PATCH, y * width + x,
                    tally_merge(kind, get(kind, from, PATCH, 2 * y * width + x),
                                get(kind, from, PATCH, (2 * y + 1) * width + x)));
    }
    for (int64_t x = 0; x < width && height % 2; x++)
        put(kind, to, PATCH, height / 2 * width + x, get(kind, from, PATCH, (height - 1) * width + x));
}

/* The first `height` rows of one of the workspace's patches come down to one, which is returned. */
INLINE double *halve_to_row(TallyKind kind, Workspace *space, int64_t height, int64_t width)
{
    int side = 0;
    for (; height > 1; height = divide_up(height, 2), side = !side)
        halve(kind, space->patches[!side], space->patches[side], height, width);
    return space->patches[side];
}

INLINE double *reduce_patch(TallyKind kind, const Reducing *work, const ReducedLines *lines, Patch patch,
                            Workspace *space)
{
    if (!loads_bundles(kind, work, lines, patch.width)) {
        load_patch(kind, work, lines, patch, space->values, space->patches[0]);
        return halve_to_row(kind, space, patch.height, patch.width);
    }
    int64_t bundles = patch.height / BUNDLE;
    Patch rest = {patch.data + bundles * BUNDLE * lines->along.from, 0, patch.height % BUNDLE, patch.width};
    if (rest.height > 0) {
        load_patch(kind, work, lines, rest, space->values, space->patches[0]);
        memmove(space->patches[0] + bundles * patch.width, halve_to_row(kind, space, rest.height, patch.width),
                patch.width * sizeof(double));
    }
    load_bundles(kind, work, lines->along.from, patch, space->patches[0]);
    return halve_to_row(kind, space, divide_up(patch.height, BUNDLE), patch.width);
}

/* Returns the tallies of the span, whose words are WIDEST apart. */
INLINE const double *reduce_span(TallyKind kind, const Reducing *work, const ReducedLines *lines, Patch span,
                                 Workspace *space)
{
    int64_t height =
        PATCH / power_of_two_from(span.width) * (loads_bundles(kind, work, lines, span.width) ? BUNDLE : 1);
    int64_t patches = divide_up(span.height, height);
    int depth = 0;
    for (int64_t x = 0; x < span.width && patches == 0; x++)
        put(kind, space->stack[0], WIDEST, x, tally_empty());
    for (int64_t i = 0; i < patches; i++) {
        Patch patch = {span.data + i * height * lines->along.from, span.index + i * height * lines->along.index,
                       least(height, span.height - i * height), span.width};
        double *row = reduce_patch(kind, work, lines, patch, space);
        for (int64_t bits = i; depth > 0 && (bits % 2 || i == patches - 1); bits /= 2) {
            const double *before = space->stack[--depth];
#pragma omp simd
            for (int64_t x = 0; x < span.width; x++)
                put(kind, row, PATCH, x, tally_merge(kind, get(kind, before, WIDEST, x), get(kind, row, PATCH, x)));
        }
        for (int word = 0; word < tally_words(kind); word++)
            memcpy(space->stack[depth] + word * WIDEST, row + word * PATCH, span.width * sizeof *row);
        depth++;
    }
    return space->stack[0];
}

static int64_t span_width(const Reducing *work, const ReducedLines *lines)
{
    return reducing_has_runs(work) ? 1 : least(lines->kept.axes[0].count, WIDEST);
}

INLINE void reduce_piece(TallyKind kind, const Reducing *work, const ReducedLines *lines, int64_t piece,
                         Workspace *space)
{
    Stride along = lines->along, lanes = lines->kept.axes[0];
    int64_t width = span_width(work, lines), across = divide_up(lanes.count, width);
    int64_t lane = piece % across * width, part = piece / across % lines->parts, first = part * work->span;
    Stride at = lattice_at(&lines->kept, 1, piece / across / lines->parts);
    Patch span = {work->input.data + at.from + lane * lanes.from + first * along.from,
                  lines->first_index + at.index + lane * lanes.index + first * along.index,
                  clamp(along.count - first, 0, work->span), least(width, lanes.count - lane)};
    const double *tallies = reduce_span(kind, work, lines, span, space);
    char *to = work->output.data + at.to + lane * lanes.to + part * along.to;
    for (int64_t x = 0; x < span.width; x++, to += lanes.to) {
        Tally tally = get(kind, tallies, WIDEST, x);
        if (work->writes_tallies)
            put(kind, (double *)to, 1, 0, tally);
        else
            answer_store(to, work->output.type, tally_answer(kind, &work->question, tally));
    }
}

static void reduce_any_piece(const Reducing *work, const ReducedLines *lines, int64_t piece, Workspace *space)
{
#define CASE(kind)                                                                                                     \
    case kind:                                                                                                         \
        reduce_piece(kind, work, lines, piece, space);                                                                 \
        break;
    switch (work->question.kind) {
        CASE(TALLY_SUM)
        CASE(TALLY_SQUARES)
        CASE(TALLY_HALVES)
        CASE(TALLY_COUNTED)
        CASE(TALLY_MOMENTS)
        CASE(TALLY_EXTREME)
        CASE(TALLY_PLACE)
    }
#undef CASE
}

void KERNEL(reduce)(Device *device, const Reducing *work)
{
    ReducedLines lines = reducing_lines(work);
    int64_t stride, lanes = lines.kept.axes[0].count;
    int64_t pieces = lines.kept.count / lanes * lines.parts * divide_up(lanes, span_width(work, &lines));
    char *memory = cpu_thread_memory(device, sizeof(Workspace), &stride);
    if (!memory)
        return;
#pragma omp parallel for num_threads(pieces > 1 ? threads_for(device, &work->input) : 1) schedule(static)
    for (int64_t piece = 0; piece < pieces; piece++)
        reduce_any_piece(work, &lines, piece, (Workspace *)(memory + omp_get_thread_num() * stride));
}
