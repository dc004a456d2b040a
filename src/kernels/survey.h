/* What the split product must know of each row of A and each column of B. Integers only, so order never matters. */
#ifndef KERNELS_SURVEY_H
#define KERNELS_SURVEY_H

#include "core/view.h"

/* A line is scaled by a power of two so that its largest value lies in [2^14, 2^15), near the top of float16. */
enum { SPLIT_TOP = 14, FLOAT_BIAS = 127, TALLY_SHIFT = 36 };
#define LONGEST_SURVEYED_LINE (INT64_C(1) << 26)

/* Magnitudes are float32 bits without the sign. All zero is a line with no values yet. */
typedef struct LineSurvey {
    uint32_t largest;
    uint32_t smallest_negated; /* 2^32 minus the smallest that is not zero */
    uint64_t tally;            /* of the normal numbers: their count, shifted up, plus their exponent fields */
} LineSurvey;

/* Adds the elements of one float32 frame to `lines`, which is indexed by global row or column. */
typedef struct Survey {
    View values;
    bool by_column;
    LineSurvey *lines;
} Survey;

SHARED void line_survey_add(LineSurvey *line, uint32_t bits)
{
    uint32_t magnitude = bits & INT32_MAX, exponent = magnitude >> 23;
    line->largest = magnitude > line->largest ? magnitude : line->largest;
    line->smallest_negated = -magnitude > line->smallest_negated ? -magnitude : line->smallest_negated;
    line->tally += (uint64_t)(exponent != 0) << TALLY_SHIFT | exponent;
}

/* The line's values are multiplied by 2 to minus this power, and its products by 2 to this power. */
SHARED int line_survey_shift(const LineSurvey *line)
{
    return line->largest ? (int)(line->largest >> 23) - FLOAT_BIAS - SPLIT_TOP : 0;
}

#endif
