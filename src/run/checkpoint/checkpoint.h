/*
 * A job's state in one HDF5 file: the results that are still to be read or written, the snapshots so far, and the array
 * of the step that is part done. Arrays are stored whole, so any ranks can go on from them. Everything here is
 * collective.
 */
#ifndef RUN_CHECKPOINT_CHECKPOINT_H
#define RUN_CHECKPOINT_CHECKPOINT_H

#include "run/checkpoint/state.h"
#include "run/settings.h"

/* All zero for a job without checkpoints. */
typedef struct Checkpoint {
    const char *path;
    double interval, due;
    bool ours;  /* the file is there, and of this job */
    bool stale; /* on rank 0: it is an item's, from before the job or an input changed */
    Position start, saved;
    Outcome *outcomes; /* of each step, when its result was made */
    Source
        *sources; /* of each step's result, the part-done array, and all snapshots; those not needed have no reader */
    uint64_t *checksums; /* of the same */
} Checkpoint;

/* Before the plan is placed: checks the file's place, and reads the file if it is there and `resume` is set. */
bool checkpoint_open(Checkpoint *checkpoint, const char *path, const Settings *settings, bool of_item, Plan *plan,
                     Context *context);
/* Tries the folder, and clears what a job that died while saving left in it. One that is `shared` is left in place. */
bool checkpoint_begin(Checkpoint *checkpoint, const Plan *plan, bool shared, Context *context);

/* Whether the result of a step before the start is needed, and so is in the file. */
bool checkpoint_holds(const Checkpoint *checkpoint, int step);
/* Fill the open result of such a step, and the array of the task that was part done. */
void checkpoint_restore_result(const Checkpoint *checkpoint, const Plan *plan, int step, Context *context);
void checkpoint_restore_partial(const Checkpoint *checkpoint, const Plan *plan, Task *task);
/* Sets the rounds that a loop has done, and writes their snapshots again. */
void checkpoint_restore_loop(const Checkpoint *checkpoint, const Plan *plan, Task *task);

bool position_is_past(Position position, Position other);
/* Whether saving would keep more than the file does. */
bool checkpoint_is_behind(const Checkpoint *checkpoint, Position position);
bool checkpoint_save(Checkpoint *checkpoint, const Plan *plan, Position position, Context *context);
/* Once the outputs are in place. */
void checkpoint_remove(const Checkpoint *checkpoint, const Context *context);
/* For an item that was finished before: removes the file if it is a checkpoint. */
void checkpoint_discard(const char *path, const Context *context);

#endif
