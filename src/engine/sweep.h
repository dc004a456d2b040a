/*
 * The pipeline that every op runs on. An op cuts its work into tiles and says which rectangles each one reads and
 * writes. The sweep shows them to the op as views on the device: in place where they lie there already, and otherwise
 * through two buffers an array. While tile i is computed, tile i - 1 is stored and tile i + 1 is fetched, from
 * memory, from files or from other ranks.
 */
#ifndef ENGINE_SWEEP_H
#define ENGINE_SWEEP_H

#include "engine/band.h"

enum { MAX_INPUTS = 16 };

typedef struct Tile {
    int64_t index;
    Rect inputs[MAX_INPUTS]; /* they may run past the ends of their arrays, as in wrap.h */
    Rect output;             /* in the rank's band and its ghost rows. If it is empty, nothing is computed. */
    bool unfinished;         /* the next tile has the same output, and goes on with it */
} Tile;

/* An array's buffers. */
typedef struct Buffers {
    char *memory;
    int64_t slot_bytes, uses;
} Buffers;

typedef struct Sweep {
    const Band *inputs[MAX_INPUTS];
    int input_count;
    const Band *output;     /* may be NULL */
    bool one_output_buffer; /* storing a tile holds up the next, which is worth it where tiles take long */
    int64_t tile_count;     /* the same on all ranks */

    /* Fills in the rectangles of tile->index for any rank. A pure function. */
    void (*locate)(const void *op, int rank, Tile *tile);
    /* Queues the tile's kernels. If NULL, the one input is copied to the output. */
    void (*compute)(void *op, const Tile *tile, const View *inputs, const View *output);
    /* The device memory that computing a tile takes besides. If NULL, none. */
    int64_t (*scratch_bytes)(const void *op, const Tile *tile);
    void *op;

    /* While it runs. */
    int64_t cursor;
    bool in_place; /* it transfers nothing */
    char *scratch; /* for `compute` */
    Buffers buffers[MAX_INPUTS + 1];
    Tile next;
    View next_inputs[MAX_INPUTS], finished;
} Sweep;

typedef struct SweepCost {
    int64_t buffer_bytes;   /* of device memory, on the rank that needs most */
    int64_t received_bytes; /* from other ranks, on the rank that gets most */
} SweepCost;

/* Of a sweep with tens of thousands of tiles, it is judged from a sample of them. */
SweepCost sweep_cost(const Sweep *sweep, int ranks);

/*
 * `block` is device memory of the sweep's cost, and is exchanged for a larger one if a sample fell short. Both are
 * collective. Advancing does one tile, and says if more remain.
 */
void sweep_begin(Sweep *sweep, Context *context, Block *block);
bool sweep_advance(Sweep *sweep, Context *context);

double sweep_share_done(const Sweep *sweep);
/* Has a GPU load the kernels of rank 0's first tile without running them, and returns their shapes. */
Label sweep_rehearse(const Sweep *sweep, Device *device);

#endif
