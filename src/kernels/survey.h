/*
 * What the guard learns from each line of a product: a row of A or a column of B. It holds only integers, so neither
 * the order of the values nor their split among ranks matters.
 */
#ifndef KERNELS_SURVEY_H
#define KERNELS_SURVEY_H

#include "core/view.h"

/* The exponents of these many values fit a tally. */
#define LONGEST_FLOAT32_LINE (INT64_C(1) << 26)
#define LONGEST_FLOAT64_LINE (INT64_C(1) << 25)

/* The split product scales a line so that its largest value lies in [2^14, 2^15), near the top of float16. */
enum { SPLIT_TOP = 14, SPLIT_SPAN = 16 /* of the exponents that then keep their precision */ };

/* Binary places of the fixed-point numbers below. */
enum { TALLY_SHIFT = 36, MAGNITUDE_PLACES = 20, ROOT_PLACES = 17, LOG_PLACES = 8 };

/* A value's word is its upper 32 bits without the sign. The last bit also tells of any that follow it. */
SHARED uint32_t survey_word(uint64_t bits, Type type)
{
    return type == TYPE_FLOAT32 ? (uint32_t)bits & INT32_MAX
                                : ((uint32_t)(bits >> 32) & INT32_MAX) | ((uint32_t)bits != 0);
}

SHARED int word_fraction_bits(Type type)
{
    return type == TYPE_FLOAT32 ? 23 : 20;
}

SHARED int exponent_bias(Type type)
{
    return type == TYPE_FLOAT32 ? 127 : 1023;
}

/* The first pass. All zero is a line with no values yet. */
typedef struct LineSurvey {
    uint32_t largest; /* word */
    /*
     * 2^32 minus the least, over the values that are not zero, of the word for float32. For float64, of the exponent
     * field plus the trailing zeros of the significand, which places the lowest bit that is set.
     */
    uint32_t finest_negated;
    uint64_t tally; /* of the normal numbers: their count, shifted up, plus their exponent fields */
} LineSurvey;

/* The second pass, which needs the first. Magnitudes are rounded up, and count from the line's largest power of two. */
typedef struct LineSums {
    uint64_t magnitudes, squares;
    /*
     * A word is a little less than its value's logarithm, in fixed point and with the exponent's bias. Values below the
     * normal numbers count as the least of those, which is 1.
     */
    uint64_t logarithms;
    uint64_t counts; /* of negative values, shifted up by 32, plus that of float32 values beyond SPLIT_SPAN */
} LineSums;

/* Adds the elements of a view to its lines, which are indexed by global frame and then by global row or column. */
typedef struct Survey {
    View values;
    bool by_column;
    int64_t frame_lines;
    LineSurvey *lines;
    LineSums *sums; /* NULL in the first pass */
} Survey;

SHARED uint32_t trailing_zeros(uint64_t bits)
{
#ifdef __CUDA_ARCH__
    return __ffsll((long long)bits) - 1;
#else
    return __builtin_ctzll(bits);
#endif
}

SHARED void line_survey_add(LineSurvey *line, uint64_t bits, Type type)
{
    uint32_t word = survey_word(bits, type), exponent = word >> word_fraction_bits(type), finest = word;
    if (type == TYPE_FLOAT64)
        finest = (word != 0) * ((exponent > 1 ? exponent : 1) + trailing_zeros(bits | UINT64_C(1) << 52));
    line->largest = word > line->largest ? word : line->largest;
    line->finest_negated = -finest > line->finest_negated ? -finest : line->finest_negated;
    line->tally += (uint64_t)(exponent != 0) << TALLY_SHIFT | exponent;
}

/* `top` is the exponent field of the line's largest value. */
SHARED void line_sums_add(LineSums *sums, uint64_t bits, Type type, uint32_t top)
{
    int fraction_bits = word_fraction_bits(type);
    uint32_t upper = (uint32_t)(type == TYPE_FLOAT32 ? bits : bits >> 32), word = upper & INT32_MAX;
    uint32_t one = UINT32_C(1) << fraction_bits,
             drop = top + (fraction_bits - MAGNITUDE_PLACES) - (word >> fraction_bits);
    uint32_t truncated = (word % one | one) >> (drop < 31 ? drop : 31);
    uint32_t root = (truncated >> (MAGNITUDE_PLACES - ROOT_PLACES)) + 1;
    bool negative = upper > UINT32_C(1) << 31, tiny = type == TYPE_FLOAT32 && word - 1 < (top - SPLIT_SPAN) * one - 1;
    sums->magnitudes += truncated + 1;
    sums->squares += (uint64_t)root * root;
    sums->logarithms += (word > one ? word : one) >> (fraction_bits - LOG_PLACES);
    sums->counts += (uint64_t)negative << 32 | tiny;
}

#endif
