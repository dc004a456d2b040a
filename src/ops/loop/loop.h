/*
 * A loop is a task that runs other tasks, its body, round after round. All their arrays are open for as long as it
 * runs. The plan fills in the first part.
 */
#ifndef OPS_LOOP_LOOP_H
#define OPS_LOOP_LOOP_H

#include "engine/compile/compiled.h"
#include "engine/snapshots.h"
#include "engine/task.h"
#include "job/carry.h"

/* After a round, the state takes the source's memory. So no two have one source, and that is made in the loop. */
typedef struct Carry {
    Band *state, *source; /* the source may be a state too */
    Band *spare;          /* for a pass to write to, where the source cannot serve; may be NULL */
} Carry;

/* A task of the body. */
typedef struct Member {
    Task *task;
    int64_t period; /* it is needed in every so many rounds, or with 0 only in the last */
    int64_t ran_in; /* the last round, from 1 */
    bool resident;  /* a chain whose constants and kernels stay from round to round */
    bool begun;
    Outcome before;         /* this run */
    int64_t clipped_before; /* by its step, in the rounds that a checkpoint has done */
    int64_t scratch_at;     /* in the loop's, if it is resident */
    void *state;            /* the action's, as the plan left it */
    Sweep sweep;
} Member;

/* Several rounds in one compiled kernel. */
typedef struct Passes {
    Compiled longest;             /* without its kernel */
    Compiled kernels[MAX_ROUNDS]; /* for one round, two and so on, once they have been needed */
    int most_rounds;              /* 0 if the loop has no passes */
    int64_t depth;                /* of the halo that the ranks exchange */
    int64_t filled;               /* ghost rows of the states */
    int64_t count;
    bool has_inputs;                   /* those that do not change have been fetched */
    int64_t shared_at, differences_at; /* in the loop's scratch */
    int64_t checked_round;             /* after which the spares should equal the states, or 0 */
} Passes;

typedef struct Loop {
    int64_t times, check_every;
    Carry carries[MAX_CARRIES];
    int carry_count;
    Band *until; /* may be NULL */
    Snapshots *snapshots;
    Member *members;
    int member_count;
    int first_step, step;    /* of its body, and its own, which follows that */
    int first_task;          /* the body's tasks lie from there to the loop's own */
    bool apart;              /* each step has its own times, and there are no passes */
    bool last_round_is_read; /* something of it is needed that is not carried */

    /* While it runs. */
    int64_t done; /* rounds */
    int next;     /* the member to run */
    Member *running;
    bool has_constants; /* the members that do not vary have run */
    bool in_round, is_last, verifies;
    bool has_ended;      /* `until` holds */
    int64_t body_rounds; /* those that no pass took */
    double round_start;
    int timed_pieces, queued_pieces; /* since the timer started, and until it is to stop */
    double compiling;                /* seconds of it, when the timer started */
    int64_t shared_at;               /* where the members' turns at the scratch start */
    Passes passes;
} Loop;

extern const Action LOOP_ACTION;

/* The loop that the task runs, or NULL. */
static inline Loop *task_as_loop(const Task *task)
{
    return task->action == &LOOP_ACTION ? task->state : NULL;
}

/* The carry whose state this is, or NULL. */
static inline Carry *loop_carry_of(Loop *loop, const Band *state)
{
    for (int i = 0; i < loop->carry_count; i++)
        if (loop->carries[i].state == state)
            return &loop->carries[i];
    return NULL;
}

#endif
