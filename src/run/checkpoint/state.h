/* A checkpoint's state as JSON: whose it is, how far the job had come, and what its finished steps reported. */
#ifndef RUN_CHECKPOINT_STATE_H
#define RUN_CHECKPOINT_STATE_H

#include "plan/plan.h"

typedef struct Position {
    int step;             /* those before it have their results */
    PartialState partial; /* of that step's own task, or of the loop whose first it is */
    int stalls;           /* runs that ended within a chain of steps, with nothing to add */
} Position;

/* `outcomes` has one for each finished step. In the arena; NULL on failure. */
const char *state_write(const Plan *plan, Position position, const Outcome *outcomes, Arena *arena);

/* Why the state, which is kept in `file`, is not of this job and these inputs. In the plan's arena; NULL if it is. */
const char *state_objection(const Plan *plan, const char *text, const struct stat *file);
/* The first step of which the state has work that is now done differently, or NULL. */
const PlannedStep *state_find_corrected(const Plan *plan, const char *text);
/* Returns whether the state makes sense. `outcomes` has room for every step, and gets those of a loop under way too. */
bool state_read(const Plan *plan, const char *text, Position *position, Outcome *outcomes);

#endif
