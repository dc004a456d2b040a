/* A job as tasks over arrays: what runs, in what order, and where each array lives. */
#ifndef PLAN_PLAN_H
#define PLAN_PLAN_H

#include "ops/loop/loop.h"
#include "ops/op.h"
#include "plan/budget.h"
#include "plan/outputs.h"

typedef struct PlannedArray {
    Band band;
    int readers;
    const Band *file; /* a file that can serve instead */
    Task *mover;      /* the task that copies between the two */

    bool is_kept;     /* something other than a task reads it, so it is in no chain */
    Loop *carried_by; /* if it is a state, a source or a spare of that loop */
    int64_t period;   /* a loop that makes it needs it in every so many rounds */
    bool leads_to_carry;

    /* Set by plan_place. */
    bool must_be_stored;              /* or its chain would not fit, or would be wasteful */
    int read_in;                      /* while chains are found: the task in which all of its readers run */
    int last;                         /* the last task that uses it */
    struct PlannedArray *next_ending; /* with the same `last` */

    /* Stacks that meet in a task are a group, and are split alike. The first of each has these for them all. */
    struct PlannedArray *group;
    bool needs_row_bands;
    double cost_by_rows, cost;
} PlannedArray;

/*
 * A step of the job, or a hidden one. A loop has those around its body: before it a copy of each carried array, which
 * takes over the name; after it the loop itself, and a copy of each result that is written.
 */
typedef struct PlannedStep {
    const Section *section;
    const Op *op;
    const char *name, *stored_name; /* for later steps, if they can read it; in a checkpoint */
    bool hidden;
    int owner;  /* the step that a hidden copy's time counts for; otherwise this one */
    Loop *loop; /* that it stands in, is, or is carried by */
    Outcome outcome;
    ArrayInfo info; /* of its result, or else of its first input */
    Band *result;
    const Source *input; /* that it stands for, in place of a result: its readers read those files themselves */
    Band *file;          /* a plain output that holds the result, or NULL */
    bool used, written;
    bool corrected;         /* release 0.1.0 got its result wrong, so that release's checkpoints of it are of no use */
    int *reads, read_count; /* the steps whose results it reads */
    int first_source, end_source;
    int last_reader; /* the last step that reads the result, or else this one */
    /* `own_task` is its op's. After `made_task` the result is complete, and the rest write it. */
    int first_task, own_task, made_task, end_task;
    int finishing_task; /* after which all of them have run. It is a later step's if they are in that one's chain. */
    /* A span is a run of steps from which no chain leads out. A checkpoint lies between two. */
    int span_first, span_last;
    bool finished;
} PlannedStep;

typedef struct Plan {
    /* Set before plan_build. */
    Arena *arena;
    const Log *log, *input_log; /* for remarks on the job, and on its files */
    int ranks;
    int64_t host_budget; /* as the job gives it, or 0 */
    const Team *team;    /* that builds it together, which need not have `ranks` */
    int threads;
    bool may_stop; /* on SIGUSR1 */
    bool fuses, has_checkpoints;

    /* Set from a checkpoint, before plan_place. */
    int resumed_step; /* those before it are not run */
    bool steps_apart; /* no chain may join two steps */

    Job job;
    Loop *open_loop;        /* whose body is being built */
    bool failure_is_agreed; /* building has failed, and all ranks know */
    bool keeps_coordinates; /* some output can */
    PlannedStep *steps;
    int step_count;
    Task **tasks;
    int task_count;
    PlannedArray **arrays;
    int array_count;
    Source **sources;
    int source_count;
    struct SourceStamp *source_stamps; /* set on rank 0, for checkpoints */
    Outputs outputs;
    int snapshots_count, statistics;

    /* Set by plan_place. */
    int64_t slot_bytes; /* of the ring */
    PieceSizes pieces;
    int64_t peak[STORE_COUNT];
} Plan;

static inline PlannedArray *plan_array(const Plan *plan, const Band *band)
{
    assert(&plan->arrays[band->id]->band == band);
    return plan->arrays[band->id];
}

/* The loop that this step is, or NULL. */
static inline Loop *plan_loop_at(const Plan *plan, int step)
{
    Loop *loop = plan->steps[step].loop;
    return loop && loop->step == step ? loop : NULL;
}

/*
 * Checks every step, input header and output place. Collective, but a rank that fails on its own leaves early, and
 * the others hear of that in its run_agree, which must come next.
 */
bool plan_build(Plan *plan, const Job *job);

/*
 * Finds the chains, and gives each array a split and a store and each task its tiles. A pure function of the plan and
 * the budget.
 */
bool plan_place(Plan *plan, Context *context, Budget budget);

#endif
