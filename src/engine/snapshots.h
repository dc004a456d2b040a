/*
 * A result of every so many rounds of a loop, piled up as frames. They go straight to their dataset if its size is
 * known and it is plain. Otherwise each rank spools its rows to a scratch file, until the loop has ended.
 */
#ifndef ENGINE_SNAPSHOTS_H
#define ENGINE_SNAPSHOTS_H

#include "engine/band.h"

typedef struct Snapshots {
    int number; /* among those of the job */
    int64_t every;
    Band *target;         /* of the task that writes one, in STORE_OUTPUT */
    const Region *output; /* unless they are spooled */
    bool spooled, spool_is_open;
    int spool;
    struct Snapshots *next; /* of the same loop */
} Snapshots;

/* The shape of so many, and of those of so many rounds. */
ArrayInfo snapshots_pile(const ArrayInfo *each, int64_t count);
ArrayInfo snapshots_info(const Snapshots *snapshots, int64_t rounds);
/* They as an open band, which is not to be closed. */
Band snapshots_band(Snapshots *snapshots, int64_t rounds, Context *context);
/* Points the target at the place for the round, counted from 1. */
void snapshots_aim(Snapshots *snapshots, int64_t round, Context *context);
/* Safe in any state. */
void snapshots_close(Snapshots *snapshots);

#endif
