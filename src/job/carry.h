/* The value of a loop's `carry`. */
#ifndef JOB_CARRY_H
#define JOB_CARRY_H

#include "job/section.h"

enum { MAX_CARRIES = 16 };

/* "state <- source". The names belong to the section's arena. */
typedef struct CarriedNames {
    const char *state, *source;
} CarriedNames;

/* Returns how many there are, which is 0 without the key, or -1 on failure. */
int carry_parse(CarriedNames names[MAX_CARRIES], const Section *section, const char *key);

#endif
