/* Medians and percentiles. Few values are sorted by a network, for many elements at once; more are sieved. */
#include "cpu/kernels/common.h"

enum { MOST_SORTED = 128, LANES = 32, RUN = 2048 };

typedef struct Shape {
    Lattice kept, reduced;
} Shape;

INLINE int64_t load_typed_keys(uint64_t *restrict keys, const char *from, Type type, int64_t count, int64_t stride)
{
    int64_t nans = 0;
    if (stride == type_size(type)) {
#pragma omp simd
        for (int64_t i = 0; i < count; i++)
            keys[i] = quantile_key(from + i * type_size(type), type);
    } else {
        for (int64_t i = 0; i < count; i++)
            keys[i] = quantile_key(from + i * stride, type);
    }
#pragma omp simd reduction(+ : nans)
    for (int64_t i = 0; i < count; i++)
        nans += quantile_key_is_nan(keys[i], type);
    return nans;
}

/* Returns how many are NaN. */
static int64_t load_keys(uint64_t *keys, const char *from, Type type, int64_t count, int64_t stride)
{
    switch (type) {
    case TYPE_UINT8:
        return load_typed_keys(keys, from, TYPE_UINT8, count, stride);
    case TYPE_UINT16:
        return load_typed_keys(keys, from, TYPE_UINT16, count, stride);
    case TYPE_INT16:
        return load_typed_keys(keys, from, TYPE_INT16, count, stride);
    case TYPE_INT32:
        return load_typed_keys(keys, from, TYPE_INT32, count, stride);
    case TYPE_FLOAT32:
        return load_typed_keys(keys, from, TYPE_FLOAT32, count, stride);
    default:
        return load_typed_keys(keys, from, TYPE_FLOAT64, count, stride);
    }
}

INLINE uint64_t sorted_key(const void *rows, bool wide, int64_t row, int64_t lane)
{
    return wide ? ((const uint64_t *)rows)[row * LANES + lane] : ((const uint32_t *)rows)[row * LANES + lane];
}

INLINE void put_key(void *rows, bool wide, int64_t row, int64_t lane, uint64_t key)
{
    if (wide)
        ((uint64_t *)rows)[row * LANES + lane] = key;
    else
        ((uint32_t *)rows)[row * LANES + lane] = (uint32_t)key;
}

INLINE void order_rows(void *rows, bool wide, int low, int high)
{
#pragma omp simd
    for (int lane = 0; lane < LANES; lane++) {
        uint64_t a = sorted_key(rows, wide, low, lane), b = sorted_key(rows, wide, high, lane);
        put_key(rows, wide, low, lane, a < b ? a : b);
        put_key(rows, wide, high, lane, a < b ? b : a);
    }
}

/* Batcher's merge exchange, as in Knuth's algorithm 5.2.2M. */
INLINE void sort_rows(void *rows, bool wide, int count)
{
    int top = (int)power_of_two_from(count) / 2;
    for (int p = top; p > 0; p /= 2)
        for (int q = 2 * top, r = 0, d = p; q > p; q /= 2, r = p, d = q - p)
            for (int first = r; first + d < count; first += 2 * p)
                for (int i = first; i < first + p && i + d < count; i++)
                    order_rows(rows, wide, i, i + d);
}

INLINE void answer_by_sorting(const Quantiling *work, const Shape *shape, Stride at, void *rows, bool wide)
{
    Type type = work->input.type;
    Stride lanes = shape->kept.axes[0];
    int count = (int)shape->reduced.count;
    uint64_t keys[LANES] = {0};
    for (int i = 0; i < count; i++) {
        load_keys(keys, work->input.data + at.from + lattice_at(&shape->reduced, 0, i).from, type, at.count,
                  lanes.from);
#pragma omp simd
        for (int lane = 0; lane < LANES; lane++)
            put_key(rows, wide, i, lane, keys[lane]);
    }
    sort_rows(rows, wide, count);
    for (int64_t lane = 0; lane < at.count; lane++) {
        int64_t valid = count;
        while (valid > 0 && quantile_key_is_nan(sorted_key(rows, wide, valid - 1, lane), type))
            valid--;
        int64_t place = quantile_place(&work->question, valid);
        uint64_t lower = valid > 0 ? sorted_key(rows, wide, place, lane) : 0;
        uint64_t upper = place + 1 < valid ? sorted_key(rows, wide, place + 1, lane) : 0;
        answer_store(work->output.data + at.to + lane * lanes.to, work->output.type,
                     quantile_answer(&work->question, type, valid, lower, upper));
    }
}

/* Each digit leaves only the keys that have it. */
static double sieve_keys(const Quantiling *work, uint64_t *keys, int64_t count, int64_t nans)
{
    Pursuit pursuit = pursuit_start(&work->question, nans);
    uint64_t next = UINT64_MAX, upper = 0;
    for (int shift = quantile_first_shift(work->input.type); shift >= 0; shift -= SIEVE_BITS) {
        uint32_t counts[SIEVE_DIGITS] = {0};
        for (int64_t i = 0; i < count; i++)
            counts[keys[i] >> shift & (SIEVE_DIGITS - 1)]++;
        upper = pursuit_narrow(&pursuit, counts, false, 1, ~next);
        int64_t left = 0;
        for (int64_t i = 0; i < count && shift > 0; i++) {
            uint64_t key = keys[left] = keys[i], later = key >> shift > pursuit.prefix ? key : UINT64_MAX;
            left += key >> shift == pursuit.prefix;
            next = later < next ? later : next;
        }
        count = left;
        if (count == 1)
            return quantile_answer(&work->question, work->input.type, pursuit.valid, keys[0], next);
    }
    return quantile_answer(&work->question, work->input.type, pursuit.valid, pursuit.prefix, upper);
}

/* Neighbouring elements load a few values each in turn, since those may share lines of the cache. */
static void answer_by_sieving(const Quantiling *work, const Shape *shape, Stride at, uint64_t *keys)
{
    Stride lanes = shape->kept.axes[0], run = shape->reduced.axes[0];
    int64_t count = shape->reduced.count, nans[LANES] = {0}, step = run.from < lanes.from ? run.count : 8;
    for (int64_t line = 0; line < count / run.count; line++) {
        const char *from = work->input.data + at.from + lattice_at(&shape->reduced, 1, line).from;
        for (int64_t first = 0; first < run.count; first += step)
            for (int64_t lane = 0; lane < at.count; lane++)
                nans[lane] += load_keys(keys + lane * count + line * run.count + first,
                                        from + lane * lanes.from + first * run.from, work->input.type,
                                        least(step, run.count - first), run.from);
    }
    for (int64_t lane = 0; lane < at.count; lane++)
        answer_store(work->output.data + at.to + lane * lanes.to, work->output.type,
                     sieve_keys(work, keys + lane * count, count, nans[lane]));
}

static void answer_whole(Device *device, const Quantiling *work, const Shape *shape)
{
    Stride lanes = shape->kept.axes[0];
    int64_t count = greatest(shape->reduced.count, 1), width = least(MOST_VALUES_AT_ONCE / count, LANES), stride;
    int64_t across = divide_up(lanes.count, width), pieces = shape->kept.count / lanes.count * across;
    char *memory = cpu_thread_memory(device, width * count * (int64_t)sizeof(uint64_t), &stride);
    if (!memory)
        return;
#pragma omp parallel for num_threads(threads_for(device, &work->input)) schedule(static)
    for (int64_t piece = 0; piece < pieces; piece++) {
        void *keys = memory + omp_get_thread_num() * stride;
        int64_t lane = piece % across * width;
        Stride at = lattice_at(&shape->kept, 0, piece / across * lanes.count + lane);
        at.count = least(width, lanes.count - lane);
        if (count > MOST_SORTED)
            answer_by_sieving(work, shape, at, keys);
        else if (work->input.type == TYPE_FLOAT64)
            answer_by_sorting(work, shape, at, keys, true);
        else
            answer_by_sorting(work, shape, at, keys, false);
    }
}

static void count_run(const Quantiling *work, Sieve *sieve, const char *from, int64_t count, int64_t stride)
{
    uint64_t keys[RUN], prefix = sieve->pursuit.prefix, beyond = sieve->beyond;
    int shift = work->shift;
    sieve->nans += load_keys(keys, from, work->input.type, count, stride);
    for (int64_t i = 0; i < count; i++)
        if (keys[i] >> shift >> SIEVE_BITS == prefix)
            sieve->counts[keys[i] >> shift & (SIEVE_DIGITS - 1)]++;
    for (int64_t i = 0; i < count && shift == 0; i++) {
        uint64_t complement = keys[i] >> SIEVE_BITS > prefix ? ~keys[i] : 0;
        beyond = complement > beyond ? complement : beyond;
    }
    sieve->beyond = beyond;
}

/* Where there are fewer elements than threads, each has several slices of its values. */
static void count_digits(Device *device, const Quantiling *work, const Shape *shape)
{
    Stride run = shape->reduced.axes[0];
    int threads = threads_for(device, &work->input);
    int64_t across = divide_up(run.count, RUN), runs = shape->reduced.count / run.count * across;
    int64_t slices = shape->kept.count < 4 * threads ? least(threads, runs) : 1;
#pragma omp parallel for num_threads(threads) schedule(static)
    for (int64_t piece = 0; piece < shape->kept.count * slices; piece++) {
        Sieve *sieve = &work->sieves[piece / slices], own = {.pursuit = sieve->pursuit};
        const char *from = work->input.data + lattice_at(&shape->kept, 0, piece / slices).from;
        for (int64_t i = runs * (piece % slices) / slices; i < runs * (piece % slices + 1) / slices; i++) {
            int64_t first = i % across * RUN;
            count_run(work, slices > 1 ? &own : sieve,
                      from + lattice_at(&shape->reduced, 1, i / across).from + first * run.from,
                      least(RUN, run.count - first), run.from);
        }
        if (slices == 1)
            continue;
#pragma omp critical(sieves)
        {
            for (int digit = 0; digit < SIEVE_DIGITS; digit++)
                sieve->counts[digit] += own.counts[digit];
            sieve->nans += own.nans;
            sieve->beyond = own.beyond > sieve->beyond ? own.beyond : sieve->beyond;
        }
    }
}

void KERNEL(quantile)(Device *device, const Quantiling *work)
{
    Shape shape;
    quantiling_lattices(work, &shape.kept, &shape.reduced);
    if (work->stage == QUANTILE_WHOLE)
        answer_whole(device, work, &shape);
    else if (work->stage == QUANTILE_COUNT)
        count_digits(device, work, &shape);
    else
        for (int64_t element = 0; element < shape.kept.count; element++)
            sieve_narrow(work, &shape.kept, element);
}
