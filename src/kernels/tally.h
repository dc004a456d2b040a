/*
 * A tally is what a reduction knows of some values. Two tallies merge into that of all their values, with the same bits
 * in either order. An empty one changes nothing.
 */
#ifndef KERNELS_TALLY_H
#define KERNELS_TALLY_H

#include "core/array.h"
#include "kernels/order.h"

typedef enum Statistic {
    STATISTIC_SUM,
    STATISTIC_MEAN,
    STATISTIC_MIN,
    STATISTIC_MAX,
    STATISTIC_STD,
    STATISTIC_VAR,
    STATISTIC_NORM,
    STATISTIC_MEDIAN,
    STATISTIC_PERCENTILE,
    STATISTIC_ARGMIN,
    STATISTIC_ARGMAX,
    STATISTIC_COUNT,
} Statistic;

/* With what its words hold. All of them are zero in an empty one. */
typedef enum TallyKind {
    TALLY_SUM,     /* the sum */
    TALLY_SQUARES, /* the sum of the squares */
    TALLY_HALVES,  /* the sums of the upper and of the lower 16 bits of int32, each of which stays exact */
    TALLY_COUNTED, /* the sum and the count of the values other than NaN */
    TALLY_MOMENTS, /* the count, a centre near the mean, and the sums of the distances from it and of their squares */
    TALLY_EXTREME, /* the bits of the greatest extreme_key */
    TALLY_PLACE,   /* those, and the first index that has it */
} TallyKind;

enum { TALLY_WORDS = 4 };

typedef struct Tally {
    double at[TALLY_WORDS];
} Tally;

/* What is asked of the values that make one element of a result. */
typedef struct Question {
    Statistic statistic;
    TallyKind kind;
    bool omits_nan;
    int64_t count; /* of the values, with any NaN */
    double ddof;
    double share;                        /* of a median or percentile, from 0 to 1 */
    int64_t index_steps[MAX_DIMENSIONS]; /* what a step along each axis adds to the index of TALLY_PLACE */
} Question;

#ifdef __CUDACC__
#define TALLY_INLINE static __host__ __device__ __forceinline__
#define TALLY_CONSTANT constexpr
#else
#define TALLY_INLINE static inline __attribute__((always_inline))
#define TALLY_CONSTANT
#endif

TALLY_INLINE TALLY_CONSTANT int tally_words(TallyKind kind)
{
    if (kind == TALLY_MOMENTS)
        return 4;
    return kind == TALLY_HALVES || kind == TALLY_COUNTED || kind == TALLY_PLACE ? 2 : 1;
}

TALLY_INLINE bool seeks_least(const Question *question)
{
    return question->statistic == STATISTIC_MIN || question->statistic == STATISTIC_ARGMIN;
}

/* The value that is sought has the greatest key. A NaN beats all others, or else loses to them. */
TALLY_INLINE uint64_t extreme_key(const Question *question, double value)
{
    uint64_t key = order_key(value) ^ (seeks_least(question) ? UINT64_MAX : 0);
    uint64_t of_nan = question->omits_nan ? 0 : UINT64_MAX;
    return value != value ? of_nan : key;
}

TALLY_INLINE Tally tally_empty(void)
{
    Tally tally = {{0, 0, 0, 0}};
    return tally;
}

TALLY_INLINE Tally tally_of_value(TallyKind kind, const Question *question, double value, double index)
{
    Tally tally = tally_empty();
    bool omitted = question->omits_nan & (value != value);
    if (kind == TALLY_SUM) {
        tally.at[0] = value;
    } else if (kind == TALLY_SQUARES) {
        tally.at[0] = omitted ? 0 : value * value;
    } else if (kind == TALLY_HALVES) {
        tally.at[1] = (int32_t)value & UINT16_MAX;
        tally.at[0] = value - tally.at[1];
    } else if (kind == TALLY_COUNTED) {
        tally.at[0] = value != value ? 0 : value;
        tally.at[1] = value != value ? 0 : 1;
    } else if (kind == TALLY_MOMENTS) {
        tally.at[0] = omitted ? 0 : 1;
        tally.at[1] = omitted ? 0 : value;
        tally.at[3] = omitted ? 0 : value * 0; /* NaN for an infinity */
    } else if (kind == TALLY_EXTREME) {
        tally.at[0] = double_from_bits(extreme_key(question, value));
    } else {
        tally.at[0] = double_from_bits(extreme_key(question, value + 0)); /* the two zeros tie */
        tally.at[1] = index;
    }
    return tally;
}

TALLY_INLINE Tally moments_about(Tally tally, double centre)
{
    double shift = tally.at[1] - centre, distances = fma(tally.at[0], shift, tally.at[2]);
    tally.at[3] = fma(shift, tally.at[2] + distances, tally.at[3]);
    tally.at[2] = distances;
    return tally;
}

/* The distances keep what rounding takes from the centre, so the mean may be far larger than the spread. */
TALLY_INLINE Tally moments_merge(Tally a, Tally b)
{
    if (a.at[0] == 0 || b.at[0] == 0)
        return a.at[0] == 0 ? b : a;
    double count = a.at[0] + b.at[0], centre = 0.5 * (a.at[1] + b.at[1]);
    if (a.at[0] != b.at[0]) {
        double heavy = a.at[0] > b.at[0] ? a.at[1] : b.at[1], light = a.at[0] > b.at[0] ? b.at[1] : a.at[1];
        centre = heavy + (light - heavy) * ((a.at[0] > b.at[0] ? b.at[0] : a.at[0]) / count);
    }
    a = moments_about(a, centre);
    b = moments_about(b, centre);
    Tally both = {{count, centre, a.at[2] + b.at[2], a.at[3] + b.at[3]}};
    return both;
}

TALLY_INLINE Tally tally_merge(TallyKind kind, Tally a, Tally b)
{
    if (kind == TALLY_MOMENTS)
        return moments_merge(a, b);
    Tally both = tally_empty();
    if (kind == TALLY_EXTREME || kind == TALLY_PLACE) {
        uint64_t first = double_bits(a.at[0]), second = double_bits(b.at[0]);
        both.at[0] = double_from_bits(second > first ? second : first);
        if (kind == TALLY_PLACE)
            both.at[1] = (second > first) | ((second == first) & (b.at[1] < a.at[1])) ? b.at[1] : a.at[1];
    } else {
        both.at[0] = a.at[0] + b.at[0];
        both.at[1] = a.at[1] + b.at[1];
    }
    return both;
}

TALLY_INLINE double moments_answer(const Question *question, Tally tally)
{
    double count = tally.at[0], squares = tally.at[3] - tally.at[2] * (tally.at[2] / count);
    /* As in NumPy, too few values give Inf or NaN, and always NaN where NaN is omitted. */
    if (count <= question->ddof)
        return squares > 0 && !question->omits_nan ? INFINITY : NAN;
    double variance = (squares <= 0 ? 0 : squares) / (count - question->ddof);
    return question->statistic == STATISTIC_STD ? sqrt(variance) : variance;
}

TALLY_INLINE double sum_answer(const Question *question, double sum, double count)
{
    if (question->statistic == STATISTIC_COUNT)
        return count;
    sum += 0; /* a zero has one sign, however many empty tallies went into it */
    return question->statistic == STATISTIC_MEAN ? sum / count : sum;
}

TALLY_INLINE double tally_answer(TallyKind kind, const Question *question, Tally tally)
{
    if (kind == TALLY_SUM || kind == TALLY_HALVES)
        return sum_answer(question, tally.at[0] + (kind == TALLY_HALVES ? tally.at[1] : 0), (double)question->count);
    if (kind == TALLY_COUNTED)
        return sum_answer(question, tally.at[0], tally.at[1]);
    if (kind == TALLY_SQUARES)
        return sqrt(tally.at[0]);
    if (kind == TALLY_MOMENTS)
        return moments_answer(question, tally);
    uint64_t key = double_bits(tally.at[0]);
    if (kind == TALLY_PLACE)
        return key == 0 ? NAN : tally.at[1];
    return order_value(seeks_least(question) ? ~key : key); /* the keys of a NaN give one */
}

/* Processors differ in the sign and the payload that they give a NaN. */
TALLY_INLINE void answer_store(void *to, Type type, double answer)
{
    if (type == TYPE_FLOAT32)
        *(float *)to = answer != answer ? NAN : (float)answer;
    else
        element_store(to, type, 0, answer != answer ? (double)NAN : answer);
}

#endif
