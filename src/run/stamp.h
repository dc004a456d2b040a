/*
 * Short marks that change when a job or an input does. They are stored in outputs and checkpoints, so what goes into
 * them is part of those formats.
 */
#ifndef RUN_STAMP_H
#define RUN_STAMP_H

#include "plan/plan.h"

/* Sixteen hexadecimal digits. */
Label stamp_of_text(const char *text);

/* From the size, the time of modification and samples of the bytes of each file behind an input. */
typedef struct SourceStamp {
    Label datasets; /* of the named file, and the sizes and times of those with its datasets; all that 0.1.0 stored */
    Label further;  /* of all files but the named one; empty if there are none */
} SourceStamp;

SourceStamp stamp_of_source(const Source *source);
/* For a record with no stamp of further files: whether one that its other stamp leaves out is newer than it is. */
bool stamp_misses_change(const Source *source, const struct stat *record);

typedef enum Finish { FINISH_NONE, FINISH_WHOLE, FINISH_UNCONVERGED } Finish;

/* How the job ended before, if it has outputs and each is there with the stamp of the job and its inputs as they are.
 */
Finish stamp_find_finish(const Plan *plan);
/* Has the outputs record that stamp, which only rank 0 works out. */
void stamp_outputs(Plan *plan, const Team *team);
/* On rank 0, before they are published: adds to their stamp that a tolerance was not met. */
void stamp_outcome(const Plan *plan);

#endif
