/* A matrix written in a job: numbers with spaces between, and | or a new line between rows. */
#ifndef JOB_WEIGHTS_H
#define JOB_WEIGHTS_H

#include "job/section.h"

typedef struct Weights {
    double *values; /* row-major, in the section's arena */
    int64_t rows, columns;
} Weights;

/* Whether the text is meant as numbers, and not as the name of an array. */
bool weights_are_written(const char *text);
bool weights_parse(Weights *weights, const Section *section, const char *key);

#endif
