/* What the files of `reduce` share. The values that make an element of a result are its domain. */
#ifndef OPS_REDUCE_STATE_H
#define OPS_REDUCE_STATE_H

#include "engine/task.h"

/* Which of a rank's results a sweep makes: all, those whose domains are in its band, or the rest. */
typedef enum Portion { PORTION_ALL, PORTION_INNER, PORTION_EDGE } Portion;

/* One sweep of tallies. Its tiles go through blocks of the output, and for each through pieces of their domain. */
typedef struct Level {
    const Task *task;
    const Band *input, *output;
    bool reads_tallies, writes_tallies;
    Grid group; /* the places of the input that make one of the output; a power of two along each axis */
    Portion portion;
    bool single_frames; /* no tile has more than one */

    Rect longest; /* as large as any rank's portion of the output, at the origin */
    Grid block;   /* of the output */
    Grid piece;   /* of a group */
    int64_t pieces;
    bool any_order;            /* gives the same bits, so pieces need not wait for their turn in the tree */
    int64_t slots, slot_bytes; /* the stack of tallies that wait */
    int64_t between_bytes[2];  /* what the calls for a tile hand on to each other */
    int64_t scratch_at;        /* in the task's scratch */
} Level;

/* A piece's place in the tree. */
typedef struct Turn {
    int slot;   /* where its tallies go on the stack */
    int merges; /* how many of those below they then take in */
    bool last;  /* of its block */
} Turn;

/* The tiles of a median or percentile. */
typedef struct Sifting {
    bool whole;    /* a tile holds whole domains; otherwise each block has a round of pieces for each digit */
    bool together; /* all ranks count their own values for the same block */
    Strips blocks;
    Grid piece;
    int64_t pieces;
} Sifting;

/* Where some frame axes are kept: each frame of the result comes from `length` of the input's, `spacing` apart. */
typedef struct Series {
    int64_t length, spacing;
} Series;

typedef struct Reduce {
    Question question;
    bool reduced[MAX_DIMENSIONS];
    int channels;  /* of the input that hold data */
    Series series; /* or zeros */

    /* Set by `fit`. */
    Level levels[3];
    int level_count;
    Band parts; /* tallies that travel between ranks, at the start of the task's scratch */
    Sifting sifting;
    Band first_input, first_result; /* the first series and its frame, as if they were arrays */
    Sweep first_sweep;
    int64_t verified_bytes; /* of values at a time */

    int level; /* in progress */
} Reduce;

extern const Action TALLY_ACTION, SERIES_ACTION, QUANTILE_ACTION;

static inline bool is_spread(const Question *question)
{
    return question->statistic == STATISTIC_STD || question->statistic == STATISTIC_VAR;
}

static inline bool is_quantile(const Question *question)
{
    return question->statistic == STATISTIC_MEDIAN || question->statistic == STATISTIC_PERCENTILE;
}

/* The rectangle of the input that holds one of the series for this frame of the result, and the other way. */
static inline Rect series_in_input(Series series, int64_t frame, Rect rect)
{
    int64_t first = (frame / series.spacing * series.length + rect.frame) * series.spacing + frame % series.spacing;
    return rect_with_frames(rect, first, first + (rect.frames - 1) * series.spacing + 1);
}

static inline Rect series_from_input(Series series, Rect rect)
{
    int64_t first = rect.frame / series.spacing % series.length;
    return rect_with_frames(rect, first, first + divide_up(rect.frames, series.spacing));
}

/* Of a rectangle of the result. With a series, its frames are those of that. */
static inline Rect reduce_domain(const Task *task, Rect result)
{
    const Reduce *reduce = task->state;
    const bool *reduced = reduce->reduced;
    const ArrayInfo *info = &task->inputs[0]->info;
    if (rect_is_empty(result))
        return (Rect){0};
    if (reduced[AXIS_FRAMES])
        result = rect_with_frames(result, 0, reduce->series.length ? reduce->series.length : info->frames);
    if (reduced[AXIS_ROWS])
        result = rect_with_rows(result, 0, info->rows);
    return reduced[AXIS_COLUMNS] ? rect_with_columns(result, 0, info->columns) : result;
}

/* Whether the domains reach over several ranks' bands. */
static inline bool reduce_crosses_ranks(const Task *task)
{
    return task->ranks > 1 && ((const Reduce *)task->state)->reduced[task->inputs[0]->split.axis];
}

/* Adds the level that reduces all that is left to reduce of `input`. */
Level *tallies_add_last_level(Task *task, const Band *input, const Band *output);

/* Chooses the tiles of a level whose first fields are set, and returns the scratch that they need. */
int64_t level_fit(Level *level, int64_t limit);
Sweep level_sweep(Level *level);
/* The pixels of the input for a rectangle of the output. */
Rect level_domain(const Level *level, Rect output);

/* Queues the calls that take a tile to the stack, or after its last piece to the output. */
void calls_queue(const Level *level, Turn turn, const View *input, const View *output);
/* Sets the level's between_bytes and slot_bytes to serve tiles and blocks up to these sizes. */
void calls_reserve(Level *level, Rect tile, Rect block);

void reduce_reserve_verify(Task *task, int64_t limit);
void reduce_verify(Task *task);

#endif
