/* The work that a chain's tiles do more than once. */
#ifndef PLAN_WASTE_H
#define PLAN_WASTE_H

#include "engine/chain.h"

/* For a chain that has its tiles: an array that had better be stored than made or read again and again, or NULL. */
const Band *waste_find(const Chain *chain);

#endif
