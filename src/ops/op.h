/* An op: its keys, its help, and how a step that names it becomes a task. */
#ifndef OPS_OP_H
#define OPS_OP_H

#include "engine/rearrange.h"
#include "engine/task.h"
#include "job/job.h"

/* An array that a step reads. */
typedef struct Operand {
    Band *band;
    const ArrayInfo *info;
    Type type; /* what the task gets it as; the plan converts it if the op changes this */
} Operand;

/* A step while it is being planned. Failures go to the arena's error. */
typedef struct StepBuilder {
    const Section *section;
    Arena *arena;
    const Log *log;
    bool has_dtype;
    Type dtype;

    /* Finds an earlier step's result or an array in a file. `key` is for messages. */
    Band *(*find)(struct StepBuilder *builder, const char *key, const char *name, ReadOptions options);
    /* The same for a list: the step at *item, or the files from there up to the next step, joined. Moves *item on. */
    Band *(*find_joined)(struct StepBuilder *builder, const char *key, int *item, Axis along);
    bool (*has_step)(const struct StepBuilder *builder, const char *name);
    /* Adds the task of an inner builder, which runs before the step's own, and returns its result. */
    Band *(*add_inner)(struct StepBuilder *inner);
    void *planner;
    int *statistics;          /* in the job's formulas so far */
    const int64_t *iteration; /* the round of the loop around the step, or NULL */

    /* Filled in by the op. The operands become the task's inputs, in order. */
    Operand operands[MAX_INPUTS];
    int operand_count;
    Task task; /* its stage, or its action, state and `streams`; its outcome is there to be written to */
    bool wants_spare, wide_spare; /* the second makes it float64 */
    bool has_result;
    bool is_its_input; /* which lies in files, so later steps may as well read those */
    bool corrected;    /* release 0.1.0 got this step wrong */
    bool unstacks;     /* the result is a stack of vectors, which the step gives without their axis of length 1 */
    Axis unstacked;    /* that axis */
    ArrayInfo result;  /* before `dtype` is applied */
} StepBuilder;

typedef struct Op {
    Syntax syntax;
    const char *summary;
    const char *example; /* a whole job that runs */
    /* Checks the step's values and fills in the builder. */
    bool (*prepare)(StepBuilder *builder);
} Op;

extern const Key STEP_KEYS[];
extern const Op *const OPS[];
extern const int OP_COUNT;

/* An empty builder for one more task of the same step. */
StepBuilder builder_inner(const StepBuilder *builder);

/* These return NULL on failure, as does a NULL band. */
Operand *builder_add_band(StepBuilder *builder, Band *band);
Operand *builder_add_operand(StepBuilder *builder, const char *key, const char *name, ReadOptions options);
Operand *builder_operand(StepBuilder *builder, const char *key);
/* An op calls one of these, and gets its zeroed state. */
void *builder_set_tile_op(StepBuilder *builder, const TileOp *op, size_t state_bytes);
void *builder_set_action(StepBuilder *builder, const Action *action, size_t state_bytes);

/* The type to work in: `natural`, or a float type that holds both it and `dtype`, if that is one. */
Type builder_work_type(StepBuilder *builder, Type natural);
/* Sets the result to be like `info`, in `type`. Returns whether all is well. */
bool builder_set_result(StepBuilder *builder, const ArrayInfo *info, Type type);
/* Gives `info` these axes, or refuses the key if no array can have them. */
bool builder_give_axes(const StepBuilder *builder, const char *key, ArrayInfo *info, const Axes *axes);
/* Makes the task one that rearranges its one operand into `result`. */
bool builder_rearrange(StepBuilder *builder, const Rearrangement *rearrangement, const ArrayInfo *result);
/* Adds an inner task that does so, and puts its result in the operand's place. */
bool builder_rearrange_operand(const StepBuilder *builder, Operand *operand, const Rearrangement *rearrangement,
                               const ArrayInfo *result);
/* For a result whose rows or columns are turned: a camera's note of how to show its picture no longer holds. */
void builder_drop_orientation(const StepBuilder *builder, ArrayInfo *info);
/* Warns if the key was given although it only counts `when` something else holds. */
void builder_warn_unused(const StepBuilder *builder, const char *key, const char *when);

#define KEY_INPUT                                                                                                      \
    {                                                                                                                  \
        "input", "ARRAY", NULL, "an earlier step, a file, or file.h5:/dataset", true                                   \
    }
#define KEY_BOUNDARY                                                                                                   \
    {                                                                                                                  \
        "boundary", "reflect mirror nearest wrap constant keep", "reflect",                                            \
            "what lies beyond the edge; a pair sets rows and columns, and three set frames first", false               \
    }
#define KEY_FILL                                                                                                       \
    {                                                                                                                  \
        "fill", "X", "0", "the value beyond the edge with boundary = constant", false                                  \
    }
#define KEY_BLOCK                                                                                                      \
    {                                                                                                                  \
        "block", "RxC", "16x16", "the thread block of method = naive, at most 1024 threads", false                     \
    }
/* A number that must be finite and not negative. */
double builder_tolerance(const StepBuilder *builder, const char *key);
/* Reads `boundary`: one word for all axes, or the last two or three. Returns how many were given. */
int builder_boundaries(const StepBuilder *builder, Boundary boundaries[DIRECTIONS]);
ThreadBlock builder_block(const StepBuilder *builder, bool naive);

#endif
