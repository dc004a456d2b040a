/* Links of a chain that follow each other and are formulas run as one kernel, if only the last one's value is kept. */
#ifndef ENGINE_COMPILE_CHAIN_GROUPS_H
#define ENGINE_COMPILE_CHAIN_GROUPS_H

#include "engine/chain_tile.h"
#include "engine/compile/compiled.h"

typedef struct Group {
    int links; /* how many; 0 if no group starts at this link */
    Compiled compiled;
} Group;

/* One for each link, which the caller frees, or NULL if there are none. The chain runs `runs` times. Collective. */
Group *groups_make(const Chain *chain, double runs, Context *context);
/* Queues the kernel of the group that starts at the link. */
void group_run(const Group *group, const ChainTile *tile, const Link *first);

#endif
