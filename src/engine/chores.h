/* The tasks that the plan puts around an op's own. Each gets one input, and returns false if memory ran out. */
#ifndef ENGINE_CHORES_H
#define ENGINE_CHORES_H

#include "engine/task.h"
#include "formats/hdf5/write.h"

/* Makes the task one that streams, and returns its zeroed state. */
void *chore_assign(Task *task, const Action *action, size_t state_bytes, Arena *arena);

/* Copies the result's rectangle, moved on by `origin`, from the input. Their stores may differ. */
bool chore_move(Task *task, Rect origin, Arena *arena);
/* The result is the input in another type. */
bool chore_convert(Task *task, Arena *arena);
/* The input is a stack of single rows or single columns, and the result a matrix with a row for each. */
bool chore_unstack(Task *task, Arena *arena);
/* Writes the input to a compressed dataset. There is no result. */
bool chore_save_chunks(Task *task, const DatasetPlan *dataset, Arena *arena);
/* Writes the input, which has a PNG's type, to `file`, which starts after the head. There is no result. */
bool chore_save_png(Task *task, const Region *file, int level, Arena *arena);

#endif
