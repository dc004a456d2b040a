/* Finding the worst difference between two arrays across all ranks. */
#ifndef ENGINE_DIFFER_H
#define ENGINE_DIFFER_H

#include "engine/task.h"

#define DIFFER_BYTES ((int64_t)(DIFFERENCE_SLOTS * sizeof(Difference)))

/* `slots` is DIFFER_BYTES of device memory, which the back end's compare kernel adds to. */
void differ_clear(const Task *task, void *slots);
/* Collective. */
Difference differ_collect(const Task *task, const void *slots);

#endif
