#include "plan/waste.h"

/* How many times over a value may be computed, and an input read. Below so many more pixels, it does not matter. */
#define MOST_COMPUTED 1.5
#define MOST_READ 2.5
#define NEGLIGIBLE_PIXELS 1e6

/* Whether taking so many pixels for each such tile is more than `most` times over. */
static bool is_too_much(const Chain *chain, Rect tile, double pixels, double most)
{
    const Strips *strips = &chain->tiling.strips;
    double band = (double)rect_pixels(split_band(strips->split, strips->whole, 0));
    const Stage *last = chain_last(chain)->stage;
    Rect needed[MAX_INPUTS] = {tile};
    if (last->op->locality == LOCALITY_SPREAD)
        stage_reach(last, tile, needed);
    return (pixels - most * (double)rect_pixels(needed[0])) / (double)rect_pixels(tile) * band > NEGLIGIBLE_PIXELS;
}

/*
 * Tiles side by side each inflate the chunks that they share, unless the cache holds a whole row of tiles. So do those
 * above each other that reach across frames, unless it holds those frames.
 */
static bool inflates_too_much(const Chain *chain, const Source *source, Rect tile, Rect held)
{
    Rect band = split_band(chain->tiling.strips.split, chain->tiling.strips.whole, 0), shared = held, widened = held;
    if (tile.columns < band.columns) {
        shared = rect_with_columns(shared, 0, source->info.columns);
        widened.columns = least(held.columns + source->chunk.columns, source->info.columns);
    }
    if (tile.rows < band.rows && chain->margin.frames > 0) {
        shared = rect_with_rows(shared, 0, least(band.rows + chain->margin.rows, source->info.rows));
        widened.rows = least(held.rows + source->chunk.rows, source->info.rows);
    }
    return !rect_equal(shared, held) &&
           grid_touched(source->chunk, shared) > source->cache_bytes / source->chunk_bytes &&
           is_too_much(chain, tile, (double)rect_pixels(widened), MOST_READ);
}

/* The result of a stage within the chain that copies this input, or NULL. */
static const Band *find_copy(const Chain *chain, const Band *input)
{
    for (int i = 0; i < chain->stage_count - 1; i++)
        if (!chain->stages[i]->op->compute && chain->stages[i]->inputs[0] == input)
            return chain->stages[i]->result;
    return NULL;
}

static const Band *find_in_tile(const Chain *chain, Rect tile)
{
    Rect held[MAX_VALUES];
    chain_reach(chain, tile, held);
    /* Storing the last of them leaves the longest chain after it. */
    for (int i = chain->input_count + chain->link_count - 2; i >= chain->input_count; i--)
        if (is_too_much(chain, tile, (double)rect_pixels(held[i]), MOST_COMPUTED))
            return chain->values[i].band;
    for (int i = 0; i < chain->input_count; i++) {
        const Band *input = chain->values[i].band, *copy = find_copy(chain, input);
        const Source *source = band_compressed_source(input);
        if (source && !rect_is_empty(held[i]) && inflates_too_much(chain, source, tile, held[i]))
            return copy ? copy : input;
        if (copy && is_too_much(chain, tile, (double)rect_pixels(held[i]), MOST_READ))
            return copy;
    }
    return NULL;
}

const Band *waste_find(const Chain *chain)
{
    const Strips *strips = &chain->tiling.strips;
    if (chain->tiling.count == 0 || chain_only_copies(chain) ||
        chain_last(chain)->stage->op->locality == LOCALITY_ELSEWHERE)
        return NULL;
    const Band *found = find_in_tile(chain, grid_middle(strips->grid, strips->whole));
    /* A tile that wraps can reach further than one in the middle. */
    return found ? found : find_in_tile(chain, strips_at(strips, 0, 0));
}
