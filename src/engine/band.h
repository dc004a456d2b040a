/* An array that is split among ranks, and this rank's band of it, wherever that lives. Nothing here is
 * collective. */
#ifndef ENGINE_BAND_H
#define ENGINE_BAND_H

#include "engine/context.h"
#include "engine/split.h"
#include "formats/region.h"
#include "formats/source.h"

typedef enum Store {
    STORE_DEVICE,
    STORE_HOST,
    STORE_SCRATCH,
    STORE_INPUT,  /* still in the file that it is read from */
    STORE_OUTPUT, /* already in the file that it is written to */
    STORE_CHAIN,  /* nowhere: a chain makes it tile by tile, and uses it up */
    STORE_NONE,   /* an optional spare for which there is no room */
    STORE_COUNT
} Store;

typedef struct Band {
    int id; /* its place among the arrays of the plan */
    ArrayInfo info;
    Split split;
    const struct Loop *varies_in; /* from round to round, or NULL */
    Store store;                  /* the same on all ranks */
    Source *source;               /* STORE_INPUT */
    const Region *file;           /* STORE_OUTPUT; valid by the time the band is opened */

    /*
     * A band of rows on the device may have room for ghost rows at both ends, which are copies of its neighbours'.
     * Tasks ask for them, and the plan grants what fits. A task sets how many are filled while it relies on that.
     */
    int64_t wanted_ghost_rows, ghost_rows, filled_ghost_rows;

    bool open;
    Block block; /* STORE_DEVICE and STORE_HOST */
    View view;
    Region region; /* STORE_SCRATCH and STORE_OUTPUT */
} Band;

/* Whether it is an input that can only be read once, in order. Rank 0 then owns all of it. */
bool band_is_sequential(const Band *band);
/* Its source, if it is an input that is decoded in whole chunks; otherwise NULL. */
const Source *band_compressed_source(const Band *band);
/* The part that a rank can read. */
Rect band_owned(const Band *band, int rank);
/* The same with so many more rows at both ends, which may run past those of the array. */
Rect band_with_ghosts(const Band *band, int rank, int64_t rows);
/* What the largest band takes in its store, and what this rank's takes from the pool when it is next opened. */
int64_t band_bytes(const Band *band);
int64_t band_pool_bytes(const Band *band, int rank);
/* Whether the rank can use `rect` where it lies, without a copy. */
bool band_is_viewable(const Band *band, int rank, Rect rect);

/* One frame of a band that is split by rows, as an array of its own. It is open if the band is, and is not closed. */
Band band_frame(const Band *band, int64_t frame);

void band_open(Band *band, Context *context);
/* No queued work may still use the band. Safe in any state. */
void band_close(Band *band, Context *context);
/* Exchanges the values of two open bands of one shape, split and store. Queued work keeps to the memory that it had. */
void band_swap(Band *a, Band *b);

/* Fills a dense host view with pixels that this rank owns, of a band that is not on the device. */
void band_fill(const Band *band, Context *context, const View *to);
/* Fills a slot of the ring with pixels that this rank owns, and waits for them. */
void band_fill_slot(const Band *band, Context *context, const Slot *slot);

/*
 * Copy pixels that this rank owns, in the transfer queue; the view's rectangle says which. `to` may be in host
 * memory. `from` is on the device, and the band is not.
 */
void band_read(const Band *band, Context *context, const View *to);
void band_write(const Band *band, Context *context, const View *from);
/*
 * Copies the rank's part between two open bands of one split in any stores, after all queued work, and waits. Returns
 * its checksum.
 */
uint64_t band_copy(const Band *to, const Band *from, Context *context);

#endif
