/*
 * Medians and percentiles. Values become unsigned keys in the same order. A few are sorted; among more, the key that is
 * sought is found digit by digit, from counts of the keys that agree with it so far.
 */
#ifndef KERNELS_QUANTILE_H
#define KERNELS_QUANTILE_H

#include "kernels/reduce.h"

enum { SIEVE_BITS = 8, SIEVE_DIGITS = 1 << SIEVE_BITS, MOST_VALUES_AT_ONCE = 65536 };

/* The search for one element of a result. It starts as zeros. */
typedef struct Pursuit {
    uint64_t prefix; /* the digits that are known */
    int64_t place;   /* that is sought, among the keys with that prefix */
    int64_t valid;   /* values other than NaN */
} Pursuit;

typedef struct Sieve {
    int64_t counts[SIEVE_DIGITS];
    int64_t nans;    /* counted with the first digit */
    uint64_t beyond; /* the complement of the least key with a greater prefix, found with the last digit */
    Pursuit pursuit;
} Sieve;

typedef enum QuantileStage {
    QUANTILE_WHOLE,  /* the input holds all the values of each element of the output: MOST_VALUES_AT_ONCE or fewer */
    QUANTILE_COUNT,  /* adds the input's values to the sieves */
    QUANTILE_NARROW, /* takes a digit from each sieve and empties it. The last digit gives the output. */
} QuantileStage;

typedef struct Quantiling {
    Question question;
    QuantileStage stage;
    View input, output;
    bool reduced[MAX_DIMENSIONS];
    int channels;  /* of the input that hold data */
    Sieve *sieves; /* one for each element of the output, in storage order */
    int shift;     /* of the digit that is counted */
} Quantiling;

SHARED void quantiling_lattices(const Quantiling *work, Lattice *kept, Lattice *reduced)
{
    *kept = *reduced = lattice_of_one();
    for (int i = AXIS_CHANNELS; i >= AXIS_FRAMES; i--) {
        Axis axis = (Axis)i;
        Stride stride = {axis == AXIS_CHANNELS ? work->channels : view_items(&work->input, axis, 1),
                         view_item_stride(&work->input, axis, 1),
                         work->reduced[axis] ? 0 : view_item_stride(&work->output, axis, 1), 0};
        if (!work->reduced[axis])
            stride.count = view_items(&work->output, axis, 1);
        lattice_add(work->reduced[axis] ? reduced : kept, stride);
    }
    /* The order of the values does not matter, and kernels loop over the first axis. */
    for (int i = 1; i < reduced->used; i++)
        if (reduced->axes[0].count < SHORTEST_RUN && reduced->axes[i].count > reduced->axes[0].count) {
            Stride shorter = reduced->axes[0];
            reduced->axes[0] = reduced->axes[i];
            reduced->axes[i] = shorter;
        }
}

SHARED int quantile_first_shift(Type type)
{
    return 8 * (int)type_size(type) - SIEVE_BITS;
}

/* A NaN has the greatest key that its type's bits can hold, and no other float does. */
TALLY_INLINE uint64_t quantile_key(const void *element, Type type)
{
    if (type == TYPE_FLOAT64) {
        double value = *(const double *)element;
        return value != value ? UINT64_MAX : order_key(value);
    }
    if (type == TYPE_FLOAT32) {
        float value = *(const float *)element;
        uint32_t bits;
        memcpy(&bits, &value, sizeof bits);
        return value != value ? UINT32_MAX : bits ^ (bits >> 31 ? UINT32_MAX : UINT32_C(1) << 31);
    }
    if (type == TYPE_INT32)
        return *(const uint32_t *)element ^ UINT32_C(1) << 31;
    if (type == TYPE_UINT8)
        return *(const uint8_t *)element;
    return *(const uint16_t *)element ^ (type == TYPE_INT16 ? 1U << 15 : 0);
}

TALLY_INLINE bool quantile_key_is_nan(uint64_t key, Type type)
{
    return type_is_float(type) && key == (type == TYPE_FLOAT32 ? UINT32_MAX : UINT64_MAX);
}

SHARED double quantile_key_value(uint64_t key, Type type)
{
    if (type == TYPE_FLOAT64)
        return order_value(key);
    if (type != TYPE_FLOAT32)
        return (double)(uint32_t)key + type_lowest(type);
    uint32_t bits = key >> 31 & 1 ? (uint32_t)key & INT32_MAX : ~(uint32_t)key;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* The answer lies from the sorted value at this place to the next. */
SHARED int64_t quantile_place(const Question *question, int64_t valid)
{
    return valid > 0 ? (int64_t)(question->share * (double)(valid - 1)) : 0;
}

/* With NumPy's arithmetic. `upper` is not looked at if `lower` is the last. */
SHARED double quantile_between(const Question *question, int64_t valid, double lower, double upper)
{
    if (valid == 0 || (valid < question->count && !question->omits_nan))
        return NAN;
    int64_t place = quantile_place(question, valid);
    double between = question->share * (double)(valid - 1) - (double)place;
    upper = place + 1 < valid ? upper : lower;
    if (question->statistic == STATISTIC_MEDIAN)
        return between == 0 ? lower : (lower + upper) / 2;
    return between < 0.5 ? lower + (upper - lower) * between : upper - (upper - lower) * (1 - between);
}

SHARED double quantile_answer(const Question *question, Type type, int64_t valid, uint64_t lower, uint64_t upper)
{
    return quantile_between(question, valid, quantile_key_value(lower, type), quantile_key_value(upper, type));
}

SHARED Pursuit pursuit_start(const Question *question, int64_t nans)
{
    Pursuit pursuit = {0, quantile_place(question, question->count - nans), question->count - nans};
    return pursuit;
}

/*
 * Adds a digit to the prefix, from counts that are `step` apart and are int64_t if `wide`, or else uint32_t. After the
 * last digit the prefix is the lower key, and this returns the upper.
 */
TALLY_INLINE uint64_t pursuit_narrow(Pursuit *pursuit, const void *counts, bool wide, int step, uint64_t beyond)
{
    int digit = 0, next = 0;
    int64_t total = 0, before = 0;
    for (int i = 0; i < SIEVE_DIGITS; i++) {
        total += wide ? ((const int64_t *)counts)[i * step] : ((const uint32_t *)counts)[i * step];
        before = total <= pursuit->place ? total : before;
        digit += total <= pursuit->place;
        next += total <= pursuit->place + 1;
    }
    uint64_t known = pursuit->prefix << SIEVE_BITS;
    pursuit->prefix = known | (uint64_t)(digit % SIEVE_DIGITS);
    pursuit->place -= before;
    return next < SIEVE_DIGITS ? known | (uint64_t)next : ~beyond;
}

/* QUANTILE_NARROW for one element. */
SHARED void sieve_narrow(const Quantiling *work, const Lattice *kept, int64_t element)
{
    Sieve *sieve = &work->sieves[element];
    Type type = work->input.type;
    Pursuit pursuit =
        work->shift == quantile_first_shift(type) ? pursuit_start(&work->question, sieve->nans) : sieve->pursuit;
    uint64_t upper = pursuit_narrow(&pursuit, sieve->counts, true, 1, sieve->beyond);
    sieve->pursuit = pursuit;
    for (int i = 0; i < SIEVE_DIGITS; i++)
        sieve->counts[i] = 0;
    sieve->nans = 0;
    if (work->shift == 0)
        answer_store(work->output.data + lattice_at(kept, 0, element).to, work->output.type,
                     quantile_answer(&work->question, type, pursuit.valid, pursuit.prefix, upper));
}

#endif
