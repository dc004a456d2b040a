/* A task makes one array from others. A step of a job is its op's task, with loads, conversions and saves around it. */
#ifndef ENGINE_TASK_H
#define ENGINE_TASK_H

#include "engine/sweep.h"
#include "job/section.h"

typedef struct Task Task;
typedef struct Sampler Sampler;

/* What a step tells the user about itself. The same on all ranks. */
typedef struct Outcome {
    const char *method, *kernel, *reason;
    bool verified;
    bool resumed;       /* all or part of it came from a checkpoint */
    int64_t iterations; /* that a filter ran */
    bool has_change, unconverged;
    double last_change; /* the largest in the last iteration that was checked */
    int64_t clipped;
    double seconds[PHASE_COUNT];
} Outcome;

/* How much a task does, for its rate. */
typedef struct Work {
    double amount;
    const char *unit;
} Work;

/* The state of a task that is part done. It means the same on any number of ranks and with any budget. */
typedef struct PartialState {
    int64_t done;   /* iterations, or values of k. With 0 there is nothing to keep. */
    int64_t scheme; /* how the array was computed, where there are several ways */
    const Band *band;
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
    void (*end)(Task *task);
    /* Checks the finished result by other means, while the inputs are still there. Only called without an error. */
    void (*verify)(Task *task);
    const Sampler *sampler; /* the same by samples, for a task of one sweep */
    /* From 0 to 1, on this rank. If NULL, the sweep tells. */
    double (*share_done)(const Task *task);

    /* For a long task that has a spare. Between advances, pausing gives its state, or false if it has none just now. */
    bool (*pause)(const Task *task, PartialState *partial);
    /* Before `begin`: goes on from task->resumed, whose array is then put in the band returned. NULL if it cannot be.
     */
    Band *(*resume)(Task *task);
    /* Before `fit`: whether the spare is of use on this machine. If NULL, it is. */
    bool (*needs_spare)(const Task *task);
} Action;

struct Task {
    const Action *action;
    void *state; /* the action's own */
    const Section *section;
    Outcome *outcome;
    Context *context;
    int ranks;

    Band *inputs[MAX_INPUTS];
    int input_count;
    Band *result;         /* may be NULL */
    Band *spare;          /* another array of the result's shape, for a task that asks for one */
    PartialState resumed; /* without its band */
    bool streams;         /* it passes over its arrays once, in order, so they may as well stay in their files */

    bool follows_chunks; /* its tiles suit a chunked input of any shape */
    const char *doing;   /* for progress, if it is not computing */
    Work work;           /* if it is not the bytes of its result */
    bool uses_blas;
    bool needless; /* the plan found that its input or its result can stay in a file */

    /* Set by `fit`. */
    Sweep sweep;
    SweepCost cost;
    int64_t scratch_bytes, host_bytes;
    int64_t peak[STORE_COUNT]; /* of a rank while it runs, set by the plan */

    /* Device memory, while it runs. */
    Block buffers, scratch;
};

/* Makes the task one that streams, and returns its zeroed state. */
void *task_assign(Task *task, const Action *action, size_t state_bytes, Arena *arena);

/* Makes the task's sweep one over its inputs and result, with the task as `op`. */
Sweep *task_sweep(Task *task, int64_t tile_count, void (*locate)(const void *, int, Tile *),
                  void (*compute)(void *, const Tile *, const View *, const View *));
/* Makes room for a sweep that the task will run `times` times. */
void task_reserve(Task *task, const Sweep *sweep, int64_t times);
void task_start_sweep(Task *task);
double task_share_done(const Task *task);
Work task_work(const Task *task);

/* Pixels in a tile: within `limit` bytes, and few enough for overlap if some array is not on the device. */
int64_t task_tile_pixels(const Task *task, int64_t limit, int64_t pixel_bytes);
/* Strips of the result, or of the first input if there is none. */
Strips task_strips(const Task *task, int64_t limit);

/* Move a few bytes between the host and the device, after all queued work. */
void task_upload(const Task *task, void *to, const void *from, int64_t bytes);
void task_download(const Task *task, void *to, const void *from, int64_t bytes);
/* The whole of a small array, dense, in host memory that the caller frees. Collective. NULL on any rank's failure. */
void *task_fetch_whole(const Task *task, const Band *band);

/* Fails the job because `verify` found the element with this row-major index to be wrong. */
void task_report_wrong(const Task *task, const ArrayInfo *info, int64_t index, double got, double want);

/* For tasks whose scratch starts with a count of clipped values. */
enum { CLIP_COUNTER_BYTES = 256 };
void task_begin_counting(Task *task);
void task_end_counting(Task *task);

#endif
