/*
 * A chain is one or more stages that run together, tile by tile. Only the last one's result is stored. For each tile
 * of it, every earlier stage computes the rectangle that the later ones read, so neighbouring tiles compute their
 * overlap twice. This header has the chain's structure and its rectangles, which are pure functions.
 */
#ifndef ENGINE_CHAIN_H
#define ENGINE_CHAIN_H

#include "engine/tile_op.h"
#include "engine/tiling.h"

enum { MAX_STAGES = 32, MAX_VALUES = MAX_INPUTS + MAX_STAGES };

/* An array that the chain reads or makes. */
typedef struct Value {
    Band *band;
    bool aligned; /* no crop lies between it and the chain's result */
} Value;

/* A stage that does some work. A plain copy within a chain does none, and its readers read its input. */
typedef struct Link {
    const Stage *stage;
    uint8_t inputs[MAX_INPUTS]; /* which values */
    int slot;                   /* of scratch memory for its result; links take turns at one */
    int64_t constants_at;
} Link;

typedef struct Chain {
    const Stage *stages[MAX_STAGES]; /* in the order in which they run */
    int stage_count;

    /* The values are the inputs, and then each link's result. */
    Link links[MAX_STAGES];
    Value values[MAX_VALUES];
    int link_count, input_count, slot_count;
    int64_t fixed_bytes; /* of the counters of clipped values, and then the constants */

    /* Set by chain_fit and chain_begin. */
    struct Task *task;
    Tiling tiling;
    Margin margin;
    char *host_fixed;     /* owned */
    struct Group *groups; /* owned; one for each link, if any are compiled */
} Chain;

/* Makes it a chain of this stage alone. */
void chain_start(Chain *chain, const Stage *stage);
/* Adds a stage whose result only the chain reads. Returns false, with no change, if the chain cannot take it. */
bool chain_prepend(Chain *chain, const Stage *stage);

static inline const Link *chain_last(const Chain *chain)
{
    return &chain->links[chain->link_count - 1];
}

/* The value that a link makes. */
static inline int chain_value_of(const Chain *chain, const Link *link)
{
    return chain->input_count + (int)(link - chain->links);
}

static inline Rect chain_whole(const Chain *chain, int value)
{
    return array_rect(&chain->values[value].band->info);
}

/* Whether all that it does is copy its input. */
bool chain_only_copies(const Chain *chain);

/* The op's `reach`, with its defaults. */
void stage_reach(const Stage *stage, Rect output, Rect *inputs);
/* The rectangle of each value that a tile of the result takes. They may run past the ends, as in wrap.h. */
void chain_reach(const Chain *chain, Rect output, Rect held[MAX_VALUES]);

#endif
