/* The tasks that load, store and convert arrays around an op's own. Each gets one input, and returns false if memory
 * ran out. */
#ifndef ENGINE_MOVE_H
#define ENGINE_MOVE_H

#include "engine/task.h"

/* Copies the result's rectangle, moved on by `origin`, from the input. Their stores may differ. */
bool task_move(Task *task, Rect origin, Arena *arena);
/* The result is the input in another type. */
bool task_convert(Task *task, Arena *arena);
/* The input is a stack of single rows or single columns, and the result a matrix with a row for each. */
bool task_unstack(Task *task, Arena *arena);

#endif
