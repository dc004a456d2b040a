/* The tasks that write compressed outputs. Each gets one input, and returns false if memory ran out. */
#ifndef ENGINE_SAVE_H
#define ENGINE_SAVE_H

#include "engine/task.h"
#include "formats/hdf5/write.h"

/* Writes the input to a compressed dataset. There is no result. */
bool task_save_chunks(Task *task, const DatasetPlan *dataset, Arena *arena);
/* Writes the input, which has a PNG's type, to `file`, which starts after the head. There is no result. */
bool task_save_png(Task *task, const Region *file, int level, Arena *arena);

#endif
