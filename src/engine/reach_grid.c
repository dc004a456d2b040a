#include "engine/reach_grid.h"

/* A tile, and a run of bytes that lie together, each cost about as much as moving this many more. */
enum { TILE_BYTES = 65536, RUN_BYTES = 4096 };

enum { MOST_PARTS_OF_BLOCK = 4096 };

typedef struct Candidate {
    Grid grid;
    int64_t pixels; /* of the tile or its reach, whichever is larger */
    double cost;    /* for a pixel of the result */
} Candidate;

static double moving_cost(const ArrayInfo *info, Rect rect)
{
    int64_t runs = rect.columns < info->columns ? rect.frames * rect.rows : rect.rows < info->rows ? rect.frames : 1;
    return (double)runs * RUN_BYTES + (double)(rect_pixels(rect) * array_pixel_bytes(info));
}

static Candidate judge(const Stage *stage, Rect band, Grid grid)
{
    Candidate candidate = {.grid = grid};
    int64_t count = grid_count(grid, band), samples[] = {0, least(1, count - 1), count / 2};
    double made = 0;
    for (int i = 0; i < COUNT_OF(samples); i++) {
        Rect tile = grid_piece(grid, band, samples[i]), reached;
        stage->op->reach(stage, tile, &reached);
        candidate.pixels = greatest(candidate.pixels, greatest(rect_pixels(tile), rect_pixels(reached)));
        candidate.cost +=
            TILE_BYTES + moving_cost(&stage->result->info, tile) + moving_cost(&stage->inputs[0]->info, reached);
        made += (double)rect_pixels(tile);
    }
    candidate.cost /= made;
    return candidate;
}

/* About half, and if it can be then whole blocks or a whole fraction of one. */
static int64_t shorten(int64_t length, int64_t block)
{
    int64_t half = divide_up(length, 2);
    if (length > block)
        return round_up(half, block) < length ? round_up(half, block) : block;
    for (int64_t parts = divide_up(block, half); parts <= block && parts <= MOST_PARTS_OF_BLOCK; parts++)
        if (block % parts == 0)
            return block / parts;
    return half;
}

/* Among equals, the first axis is halved, which keeps the tiles in storage order. */
static Candidate halve(const Stage *stage, Rect band, Grid grid)
{
    Grid block = stage->op->blocks ? stage->op->blocks(stage) : (Grid){1, 1, 1};
    const Grid halves[] = {{shorten(grid.frames, block.frames), grid.rows, grid.columns},
                           {grid.frames, shorten(grid.rows, block.rows), grid.columns},
                           {grid.frames, grid.rows, shorten(grid.columns, block.columns)}};
    Candidate best = {.cost = INFINITY};
    for (int i = 0; i < COUNT_OF(halves); i++) {
        if (memcmp(&halves[i], &grid, sizeof grid) == 0)
            continue;
        Candidate candidate = judge(stage, band, halves[i]);
        if (candidate.cost < best.cost)
            best = candidate;
    }
    return best;
}

void reach_grid_choose(const Stage *stage, int64_t pixels, Grid *grid)
{
    Rect band = band_owned(stage->result, 0);
    const Band *input = stage->inputs[0];
    if (rect_is_empty(band) || (input->store == STORE_DEVICE && input->split.ranks == 1))
        return;
    Candidate best = {{1, 1, 1}, .cost = INFINITY};
    for (Candidate next = judge(stage, band, (Grid){band.frames, band.rows, band.columns}); isfinite(next.cost);
         next = halve(stage, band, next.grid))
        if (next.pixels <= pixels && next.cost < best.cost)
            best = next;
    *grid = best.grid;
}
