/* How the split and modular products scale each line, and what they know of it for risk.h. */
#ifndef KERNELS_PROFILE_H
#define KERNELS_PROFILE_H

#include "kernels/pattern.h"
#include "kernels/survey.h"

enum { SAMPLED_LINES = 64 };

typedef enum LineKind {
    LINE_PLAIN,
    LINE_NAN,     /* so all its sums are NaN */
    LINE_EXTREME, /* it holds Inf, or is too close to underflow to be scaled */
} LineKind;

/*
 * Sizes are in the line's unit, which is at least its mean magnitude. More is worse in every field, and none is
 * negative. All are zero unless the line is plain and holds a value.
 */
typedef struct LineRisk {
    uint32_t zeros; /* with the subnormal numbers */
    float deficit;  /* minus the sum of the others' logarithms, and an allowance for those that meet a zero */
    float error;    /* of a value that is rounded */
    float rounded;  /* how many may be */
    float largest;
} LineRisk;

typedef struct LineProfile {
    int16_t shift; /* the line's values are multiplied by 2 to minus this power, and its sums by 2 to this power */
    uint8_t kind;
    bool one_sign;
    float unit;   /* after that scaling */
    float spread; /* the root mean square, in units */
    LineRisk risk;
} LineProfile;

/* The most of each field over a factor's plain lines. Floats that are not negative compare as their bits do. */
typedef struct WorstLine {
    LineRisk risk;
    uint32_t top, top_negated; /* the exponent field of a line's largest value, and 2^32 minus that */
    float whole_squares;       /* their sum, if a float64 line is scaled just far enough to be whole numbers */
} WorstLine;

typedef struct FactorProfile {
    WorstLine worst;
    uint32_t nan_lines, extreme_lines, sample_count;
    LineProfile samples[SAMPLED_LINES]; /* one from each stretch of lines, at no regular place */
} FactorProfile;

/* Profiles all lines of a factor, and adds them to `factor`. */
typedef struct Profiling {
    Type type;
    int64_t k, count, frame_lines;
    double capacity; /* of the moduli, for float64 */
    const LineSurvey *surveys;
    const LineSums *sums; /* float32 can do without, less closely */
    LineProfile *lines;
    uint8_t *marks; /* set for each row or column that is extreme in some frame */
    FactorProfile *factor;
} Profiling;

/* Sizes count from the line's largest power of two, which is 2^top. These return the size of the rounding step. */
SHARED double profile_for_split(const Profiling *work, int64_t index, int top, LineProfile *line)
{
    const LineSurvey *survey = &work->surveys[index];
    bool spans = (survey->largest >> 23) - (-survey->finest_negated >> 23) > SPLIT_SPAN;
    line->shift = (int16_t)(top - SPLIT_TOP);
    line->risk.rounded = work->sums ? (float)(uint32_t)work->sums[index].counts : (float)(spans * work->k);
    return ldexp(1.0, -24 - SPLIT_TOP);
}

SHARED double profile_for_moduli(const Profiling *work, double squares, int top, LineProfile *line)
{
    int exponent = 0;
    frexp(squares / work->capacity, &exponent);
    line->shift = (int16_t)(top + (exponent + (exponent > 0)) / 2);
    return ldexp(1.0, line->shift - top);
}

/*
 * Values that meet the other line's zeros drop out of the mean of logarithms. However they are chosen, so many values
 * of a line whose mean is 1 have no more than this sum of them.
 */
SHARED double most_logarithms(double count, double k)
{
    const double e = 2.718281828459045;
    count = fmin(count, k / e);
    return count > 0 ? count * log2(k / count) : 0;
}

SHARED void profile_plain_line(const Profiling *work, int64_t index, LineProfile *line, WorstLine *worst)
{
    const LineSurvey *survey = &work->surveys[index];
    const LineSums *sums = work->sums ? &work->sums[index] : NULL;
    int field = (int)(survey->largest >> word_fraction_bits(work->type)), top = field - exponent_bias(work->type);
    int64_t normal = (int64_t)(survey->tally >> TALLY_SHIFT);
    double k = (double)work->k, largest = 2, unit = 2, squares = 4 * k, step = 0;
    double logarithms = (double)((int64_t)survey->tally - (normal << TALLY_SHIFT) - normal * field);
    if (sums) {
        unit = ldexp((double)sums->magnitudes, -MAGNITUDE_PLACES) / k;
        squares = ldexp((double)sums->squares, -2 * ROOT_PLACES);
        logarithms = ldexp((double)sums->logarithms, -LOG_PLACES) - (double)(work->k - normal + normal * field) -
                     most_logarithms((double)(work->k - normal), k);
        line->one_sign = sums->counts >> 32 == 0 || (int64_t)(sums->counts >> 32) == normal;
    }
    if (work->type == TYPE_FLOAT32) {
        step = profile_for_split(work, index, top, line);
    } else {
        double lowest_bit = ldexp(1.0, (int)-survey->finest_negated - 52 - field);
        step = profile_for_moduli(work, squares, top, line);
        line->risk.rounded = lowest_bit < step ? (float)work->k : 0;
        worst->whole_squares = (float)fmin(1.001 * squares / lowest_bit / lowest_bit, 0x1p127);
        /* With these, a sum that is rounded passes only if S is over 2^53 lowest bits, where no float64 sum is exact.
         */
        largest = fmax(largest, 0x1p9 * lowest_bit);
        unit = fmax(unit, 0x1p9 * lowest_bit / k);
    }
    line->unit = (float)ldexp(unit, top - line->shift);
    line->spread = (float)(sqrt(squares / k) / unit);
    line->risk.zeros = (uint32_t)(work->k - normal);
    line->risk.deficit = (float)fmax((double)normal * log2(unit) - logarithms, 0.0) + 0.0F;
    line->risk.error = line->risk.rounded > 0 ? (float)(step / 2 / unit) : 0;
    line->risk.largest = (float)(largest / unit);
    worst->risk = line->risk;
    worst->top = (uint32_t)field;
    worst->top_negated = -worst->top;
}

/* Fills in the line's profile, mark and sample. Returns its kind, and in `worst`, which starts as zeros, its share. */
SHARED LineKind profile_line(const Profiling *work, int64_t index, WorstLine *worst)
{
    uint32_t largest = work->surveys[index].largest, one = UINT32_C(1) << word_fraction_bits(work->type);
    uint32_t infinity = (2 * exponent_bias(work->type) + 1) * one;
    LineProfile line = {0};
    if (largest > infinity)
        line.kind = LINE_NAN;
    else if (largest == infinity || (largest > 0 && largest < 2 * SPLIT_TOP * one))
        work->marks[index % work->frame_lines] = line.kind = LINE_EXTREME;
    else if (largest > 0)
        profile_plain_line(work, index, &line, worst);
    work->lines[index] = line;
    int64_t spacing = divide_up(work->count, SAMPLED_LINES), stretch = index / spacing;
    if (index % spacing ==
        (int64_t)(random_bits(0, stretch) % (uint64_t)least(spacing, work->count - stretch * spacing)))
        work->factor->samples[stretch] = line;
    if (index == 0)
        work->factor->sample_count = (uint32_t)divide_up(work->count, spacing);
    return (LineKind)line.kind;
}

#endif
