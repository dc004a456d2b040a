/* The keys that give a filter's window its shape and its place. All return false on failure. */
#ifndef OPS_FILTER_WINDOW_H
#define OPS_FILTER_WINDOW_H

#include "ops/filter/filter.h"

#define KEY_SIZE                                                                                                       \
    {                                                                                                                  \
        "size", "N, RxC or FxRxC", "3", "the window's sides: rows and columns, or frames first", false                 \
    }
#define KEY_ORIGIN                                                                                                     \
    {                                                                                                                  \
        "origin", "N, RxC or FxRxC", "0", "moves the window this far towards lower indices", false                     \
    }

/* Centres a window of these sides, which `key` gave. */
bool window_set(const StepBuilder *builder, FilterStep *step, const char *key, const int64_t sides[DIRECTIONS]);
/* Whether the input is a vector and the window is `undirected`, so that it runs along the vector, one cell wide. */
bool window_runs_along(StepBuilder *builder, bool undirected);

bool window_read_size(StepBuilder *builder, FilterStep *step);
/* A number for each cell of the window: in the job, or in an array, which becomes an operand. */
bool window_read_cells(StepBuilder *builder, FilterStep *step, const char *key);
/* Once the sides are set. */
bool window_read_origin(const StepBuilder *builder, Filter *filter);

#endif
