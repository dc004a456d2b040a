/* A task makes one array from others. A step of a job is its op's task, with loads, conversions and saves around it. */
#ifndef ENGINE_TASK_H
#define ENGINE_TASK_H

#include "engine/tile_op.h"
#include "job/section.h"

typedef struct Task Task;

/* What a step tells the user about itself. The same on all ranks. */
typedef struct Outcome {
    const char *method, *kernel, *reason;
    bool verified;
    bool resumed;       /* all or part of it came from a checkpoint */
    int64_t iterations; /* that a filter or a loop ran */
    bool has_change, has_until, unconverged;
    double last_change; /* the largest in the last iteration that was checked */
    int64_t clipped;
    bool has_value; /* the result has one element */
    double value;
    Spent spent; /* the most on any rank */
} Outcome;

/* How much a task does, for its rate. */
typedef struct Work {
    double amount;
    const char *unit;
} Work;

/* The state of a task that is part done. It means the same on any number of ranks and with any budget. */
typedef struct PartialState {
    int64_t done;     /* iterations, rounds, or values of k. With 0 there is nothing to keep. */
    int64_t scheme;   /* how the array was computed, where there are several ways */
    const Band *band; /* NULL for a loop */
} PartialState;

/* All but `fit` and the last three are collective, and are called whether or not an error is set. */
typedef struct Action {
    /*
     * Cuts the work into tiles whose buffers take about `limit` bytes each, or as little as can be, and records
     * the memory that this needs. A pure function of the plan, so that all ranks choose alike.
     */
    void (*fit)(Task *task, int64_t limit);
    /* If NULL, these run the task's sweep once. Advancing does a bounded piece of work, and says if more remains. */
    void (*begin)(Task *task);
    bool (*advance)(Task *task);
    /* Checks the finished result by other means, before `end`. Only called without an error. */
    void (*verify)(Task *task);
    void (*end)(Task *task);
    /* From 0 to 1, on this rank. If NULL, the sweep tells. */
    double (*share_done)(const Task *task);

    /* For a long task that has a spare. Between advances, pausing gives its state, or false if it has none just now. */
    bool (*pause)(const Task *task, PartialState *partial);
    /* Before `begin`: goes on from task->resumed, whose array is then put in the band returned. NULL if it cannot be.
     */
    Band *(*resume)(Task *task);
    /*
     * Before the arrays are placed, once the machine is known: may ask for ghost rows, or give the spare another shape.
     * Returns whether the spare is of use.
     */
    bool (*shape_arrays)(Task *task);

    bool steady;          /* its pieces take about as long as each other, so ranks need not agree after each */
    bool needs_row_bands; /* its stacks cannot be split by frames */
} Action;

struct Task {
    const Action *action;
    void *state;         /* the action's own */
    size_t state_bytes;  /* a loop puts those back as they were before each run */
    Stage stage;         /* if it is a tile op's */
    struct Chain *chain; /* then, that stage and those that the plan has put before it, whose inputs are the task's */
    const Section *section;
    Outcome *outcome;
    Context *context;
    int step, ranks;

    Band *inputs[MAX_INPUTS];
    int input_count;
    Band *result;           /* may be NULL */
    Band *spare;            /* another array, at first of the result's shape, for a task that asks for one */
    bool spare_is_optional; /* it is not worth a scratch file */
    PartialState resumed;   /* without its band */
    bool streams;           /* it passes over its arrays once, in order, so they may as well stay in their files */

    const char *doing; /* for progress, if it is not computing */
    Work work;         /* if it is not the bytes of its result */
    bool uses_blas, uses_fft;
    bool loads_or_saves; /* it copies an array from its file or to it, for another task */

    /* Of a task in the body of a loop. */
    struct Loop *loop;
    struct Snapshots *snapshots; /* that it writes, or NULL */
    int64_t runs;                /* about how often; 1 for any other task */
    bool varies;                 /* from round to round; otherwise it runs once */
    bool is_carried;             /* the next round needs it */

    /* Set by the plan. */
    bool needless; /* its input or its result can stay in a file, or another task's chain does its work */
    int runs_in;   /* the index of that task, or else its own */

    /* Set by `fit`. */
    Sweep sweep;
    SweepCost cost;
    int64_t scratch_bytes, host_bytes, spool_bytes;
    int64_t table_bytes;       /* of the scratch, those that no tile size reduces */
    int64_t peak[STORE_COUNT]; /* of a rank while it runs, set by the plan */

    /* Device memory, while it runs. */
    Block buffers, scratch;
};

/* A stage that makes the task's result from its inputs. */
Stage task_stage(const Task *task, const TileOp *op, void *state);

/* Makes the task's sweep one over its inputs and result, with the task as `op`. */
Sweep *task_sweep(Task *task, int64_t tile_count, void (*locate)(const void *, int, Tile *),
                  void (*compute)(void *, const Tile *, const View *, const View *));
/* Makes room for a sweep that the task will run `times` times. */
void task_reserve(Task *task, const Sweep *sweep, int64_t times);
void task_start_sweep(Task *task);
/* The action's functions, with their defaults. Verifying first agrees that there is no error. */
void task_begin(Task *task);
bool task_advance(Task *task);
void task_verify(Task *task);
/* Checking every pass of a long run would take far longer than the run, so `verify` takes 0, 1, 2, 4, 8 and so on. */
bool is_sampled(int64_t pass);
double task_share_done(const Task *task);
/* Its result, or its first input if it has none. */
const Band *task_main_band(const Task *task);
Work task_work(const Task *task);

/* Pixels in a tile: within `limit` bytes, and few enough for overlap if some array is not on the device. */
int64_t task_tile_pixels(const Task *task, int64_t limit, int64_t pixel_bytes);
/* Strips of the main band. */
Strips task_strips(const Task *task, int64_t limit);

/* Move a few bytes between the host and the device, after all queued work. */
void task_upload(const Task *task, void *to, const void *from, int64_t bytes);
void task_download(const Task *task, void *to, const void *from, int64_t bytes);

/* Fails the job because `verify` found the element with this row-major index to be wrong. */
void task_report_wrong(const Task *task, const ArrayInfo *info, int64_t index, double got, double want);

#endif
