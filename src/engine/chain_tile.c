#include "engine/chain_tile.h"

#include "engine/wrap.h"

static View padded_like(const Band *band, char *memory, Rect rect)
{
    return view_padded(memory, band->info.type, band->info.channels, rect);
}

/* Sets where each slot starts, and returns where they end. */
static int64_t lay_out_slots(const Chain *chain, const Rect *held, int64_t starts[MAX_STAGES])
{
    int64_t bytes[MAX_STAGES] = {0}, end = 0;
    for (const Link *link = chain->links; link < chain_last(chain); link++) {
        const ArrayInfo *info = &link->stage->result->info;
        int64_t own = view_padded_bytes(info->type, info->channels, held[chain_value_of(chain, link)]);
        bytes[link->slot] = greatest(bytes[link->slot], own);
    }
    for (int slot = 0; slot < chain->slot_count; slot++) {
        starts[slot] = end;
        end += bytes[slot];
    }
    return end;
}

static int64_t stage_scratch_bytes(const Stage *stage, Device *device, Rect held)
{
    Rect whole = array_rect(&stage->result->info), reached[MAX_INPUTS];
    TileWork work;
    work.device = device;
    int64_t most = 0;
    for (int piece = 0; piece < wrap_count(held, whole); piece++) {
        work.output = padded_like(stage->result, NULL, wrap_real(wrap_piece(held, whole, piece), whole));
        stage_reach(stage, work.output.rect, reached);
        for (int k = 0; k < stage->input_count; k++)
            work.inputs[k] = padded_like(stage->inputs[k], NULL, reached[k]);
        most = greatest(most, stage->op->scratch_bytes(stage, &work));
    }
    return most;
}

int64_t chain_tile_bytes(const Chain *chain, Device *device, Rect output)
{
    Rect held[MAX_VALUES];
    int64_t starts[MAX_STAGES], most = 0;
    chain_reach(chain, output, held);
    for (const Link *link = chain->links; link <= chain_last(chain); link++)
        if (link->stage->op->scratch_bytes)
            most = greatest(most, stage_scratch_bytes(link->stage, device, held[chain_value_of(chain, link)]));
    return lay_out_slots(chain, held, starts) + most;
}

void chain_tile_begin(ChainTile *tile, const View *inputs, const View *output, char *scratch)
{
    const Chain *chain = tile->chain;
    Rect held[MAX_VALUES];
    int64_t starts[MAX_STAGES];
    chain_reach(chain, output->rect, held);
    int64_t end = lay_out_slots(chain, held, starts);
    tile->scratch = scratch ? scratch + end : NULL;
    memcpy(tile->values, inputs, chain->input_count * sizeof *inputs);
    for (const Link *link = chain->links; link < chain_last(chain); link++) {
        int value = chain_value_of(chain, link);
        tile->values[value] =
            padded_like(link->stage->result, scratch ? scratch + starts[link->slot] : NULL, held[value]);
    }
    tile->values[chain_value_of(chain, chain_last(chain))] = *output;
}

/* `part` crosses no end of the array, and is numbered as the link's value is. */
static void run_part(const ChainTile *tile, const Link *link, Rect part, bool counts)
{
    if (rect_is_empty(part))
        return;
    const Chain *chain = tile->chain;
    const Stage *stage = link->stage;
    int value = chain_value_of(chain, link);
    TileWork work = {.device = tile->device, .output = view_part(&tile->values[value], part), .scratch = tile->scratch};
    work.output.rect = wrap_real(part, chain_whole(chain, value));
    if (tile->fixed) {
        work.constants = tile->fixed + link->constants_at;
        if (stage->clips)
            work.clipped = (uint64_t *)tile->fixed + (counts ? link - chain->links : chain->link_count);
    }
    Rect reached[MAX_INPUTS];
    stage_reach(stage, work.output.rect, reached);
    for (int k = 0; k < stage->input_count; k++)
        work.inputs[k] = wrap_view(&tile->values[link->inputs[k]], reached[k], chain_whole(chain, link->inputs[k]));
    if (stage->op->compute)
        stage->op->compute(stage, &work);
    else
        DEVICE_CALL(tile->device, move, &work.output, &work.inputs[0]);
}

/* Other tiles compute the margin too, so only what lies under the tile itself is counted. */
static void run_counting(const ChainTile *tile, const Link *link, Rect piece, Rect own)
{
    if (!rect_contains(piece, own)) {
        run_part(tile, link, piece, false);
        return;
    }
    Rect level = rect_with_frames(piece, own.frame, own.frame + own.frames);
    Rect beside = rect_with_rows(level, own.row, own.row + own.rows);
    run_part(tile, link, rect_with_frames(piece, piece.frame, own.frame), false);
    run_part(tile, link, rect_with_rows(level, piece.row, own.row), false);
    run_part(tile, link, rect_with_columns(beside, piece.column, own.column), false);
    run_part(tile, link, own, true);
    run_part(tile, link, rect_with_columns(beside, own.column + own.columns, piece.column + piece.columns), false);
    run_part(tile, link, rect_with_rows(level, own.row + own.rows, piece.row + piece.rows), false);
    run_part(tile, link, rect_with_frames(piece, own.frame + own.frames, piece.frame + piece.frames), false);
}

void chain_tile_run(const ChainTile *tile, const Link *link)
{
    const Chain *chain = tile->chain;
    int value = chain_value_of(chain, link);
    Rect held = tile->values[value].rect, whole = chain_whole(chain, value);
    Rect output = tile->values[chain_value_of(chain, chain_last(chain))].rect;
    for (int i = 0, count = wrap_count(held, whole); i < count; i++) {
        Rect piece = wrap_piece(held, whole, i);
        if (link->stage->clips && tile->counts)
            run_counting(tile, link, piece, wrap_find(held, output, whole));
        else
            run_part(tile, link, piece, false);
    }
}
