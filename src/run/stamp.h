/*
 * Short marks that change when a job or an input does. They are stored in outputs and checkpoints, so what goes into
 * them is part of those formats. Nothing here is collective.
 */
#ifndef RUN_STAMP_H
#define RUN_STAMP_H

#include "run/plan.h"

/* Sixteen hexadecimal digits. */
Label stamp_of_text(const char *text);
/* From the size, the time of modification and samples of the bytes of each file behind the input. */
Label stamp_of_source(const Source *source);

/* Whether each output exists with the stamp of this job and its inputs as they are now. False if there is no output. */
bool stamp_is_on_outputs(const Plan *plan);
/* Has the outputs record that stamp. Collective. */
void stamp_outputs(Plan *plan, const Team *team);

#endif
