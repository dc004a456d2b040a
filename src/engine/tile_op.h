/*
 * The interface of a local op: one whose result in a rectangle needs only some rectangle of each input. The op says
 * which, and computes it. The engine cuts the tiles, brings the inputs, lays out the memory, joins ops into chains,
 * counts clipped values and picks the samples for `verify`.
 */
#ifndef ENGINE_TILE_OP_H
#define ENGINE_TILE_OP_H

#include "engine/sweep.h"

typedef struct TileOp TileOp;

#define KERNEL_COMPILED "compiled"

/* A tile op with its arrays. */
typedef struct Stage {
    const TileOp *op;

    /* Set by the op. */
    void *state;
    bool clips;            /* it counts clipped values, and reads nothing around the pixel that it computes */
    unsigned whole_inputs; /* a bit for each input that `make_constants` reads, and tiles do not */
    int64_t pixel_bytes;   /* that one pixel of the result takes in scratch or in an input, if that is unusually many */

    const int64_t *iteration; /* the round of its loop, if the result depends on that */

    /* Set by the plan. */
    Band *inputs[MAX_INPUTS];
    int input_count;
    Band *result;
    int step;
    const char *name;    /* of the step */
    int64_t *clipped;    /* the step's count */
    const char **kernel; /* the step's, for its report */
} Stage;

/*
 * One rectangle of a stage's result. The views have just the rectangles that `reach` gave, and may be parts of wider
 * ones. Those are filled from left to right, so a kernel may write on from a row's end to a multiple of 16 bytes.
 */
typedef struct TileWork {
    Device *device;
    View inputs[MAX_INPUTS], output;
    void *constants;
    char *scratch;
    uint64_t *clipped;
} TileWork;

/* Where a pixel's inputs lie. */
typedef enum Locality {
    LOCALITY_AROUND,   /* at its own place and around it, or along an axis that is broadcast */
    LOCALITY_SHIFTED,  /* at a fixed distance, as in a crop */
    LOCALITY_REPEATED, /* anywhere in a smaller array, which is stored; the op can only begin a chain */
    LOCALITY_SPREAD,   /* in the same order, but at another spacing; the op can only end a chain */
    LOCALITY_ELSEWHERE /* the op joins no chain */
} Locality;

/* Whether the rectangles of a chain that ends so are its tile and a margin. */
static inline bool locality_has_margin(Locality locality)
{
    return locality != LOCALITY_SPREAD && locality != LOCALITY_ELSEWHERE;
}

struct TileOp {
    Locality locality;
    bool interprets; /* its own kernel is slower than a compiled one, even if it runs alone */
    /*
     * The rectangle of each input that `output` needs. `output` lies in the result and is not empty. The others may
     * run past the ends, as in wrap.h, but are no larger than their arrays. If NULL, they are the same as `output`.
     */
    void (*reach)(const Stage *stage, Rect output, Rect *inputs);
    /* Queues the kernels. If NULL, the input is copied. */
    void (*compute)(const Stage *stage, const TileWork *work);
    /*
     * The same for `verify`: one row, in dense host memory, by the plainest means. The output starts as the result
     * under test, and this overwrites what it checks. If NULL, the input holds the same elements in the same order.
     */
    void (*reference)(const Stage *stage, const TileWork *work);

    /* The rest may be NULL. */

    /* The scratch of `compute`, or of `reference` if the output is not on the device. The views have no memory. */
    int64_t (*scratch_bytes)(const Stage *stage, const TileWork *work);
    /* What all tiles share, such as weights. It is made once, in zeroed host memory; that call is collective. */
    int64_t (*constant_bytes)(const Stage *stage);
    void (*make_constants)(const Stage *stage, Context *context, void *constants);
    /* The same work as a formula over the stage's inputs, for the compiler, or NULL if it is not one. */
    const Formula *(*formula)(const Stage *stage);
    /* Gives the tiles another shape, of no more than `pixels`. */
    void (*shape_tiles)(const Stage *stage, int64_t pixels, Grid *grid);
    /* The result falls into blocks of this size, and a tile that lies partly in two of them reaches far more. */
    Grid (*blocks)(const Stage *stage);
};

#endif
