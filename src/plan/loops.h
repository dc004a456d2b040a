/* From [repeat] and [end] to a loop, with the hidden steps around its body. */
#ifndef PLAN_LOOPS_H
#define PLAN_LOOPS_H

#include "plan/plan.h"

/* The steps of the body are added between these. */
bool loop_begin(Plan *plan, const Section *header);
bool loop_end(Plan *plan, const Section *header);
/* For each step, once all are built: tells its loop if something needs its last round. */
void loop_note_readers(const PlannedStep *step);

#endif
