/* Where one item of a step's `output` goes: to one place, or to a file for each frame. And writing a band there. */
#ifndef PLAN_DESTINATION_H
#define PLAN_DESTINATION_H

#include "engine/chunk_store.h"
#include "engine/group_store.h"
#include "plan/plan.h"

typedef struct Destination {
    Outputs *outputs;
    Output **list;
    int64_t count;
    bool by_frames;

    /* While it is written. */
    const Band *band;
    int64_t next, end, limit;
    bool under_way; /* the output `next` is */
    Band part;
    GroupStore groups;
    ChunkStore chunks;
} Destination;

/* For the step that is being built. `model` says what is to be stored. NULL on failure. */
Destination *destination_create(Plan *plan, int item, StoredArray model);

/* The type that the band must have. */
static inline Type destination_type(const Destination *destination, Type natural)
{
    return destination->count > 0 ? destination->list[0]->array.info.type : natural;
}

/* Returns the host memory that writing such a band takes, within about `limit`. */
int64_t destination_fit(Destination *destination, const Band *band, int threads, int64_t limit);
/* All are collective. A band that goes by frames is split by rows, and may have fewer frames than there are files. */
void destination_begin(Destination *destination, const Band *band);
bool destination_advance(Destination *destination, Context *context);
void destination_end(Destination *destination, Context *context);
double destination_share_done(const Destination *destination);

#endif
