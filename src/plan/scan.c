#include "plan/scan.h"

#include "core/stop.h"

#include <stdlib.h>

#define LARGEST_PIECE (8 * MIB)

/* In order of weight. */
typedef enum Finding { FOUND_NOTHING, FOUND_MISSING, FOUND_STOP } Finding;

static Finding scan_piece(const Plan *plan, Source *source, const View *piece)
{
    const Integers *integers = &source->integers;
    if (plan->may_stop && stop_wanted() == STOP_SAVE)
        return FOUND_STOP;
    bool missing = source_read(source, piece, plan->threads, plan->arena->error) &&
                   (view_holds(piece, integers->fill, integers->fill, plan->threads) ||
                    view_holds(piece, -INFINITY, integers->lowest - 1, plan->threads) ||
                    view_holds(piece, integers->highest + 1, INFINITY, plan->threads));
    return missing ? FOUND_MISSING : FOUND_NOTHING;
}

/* Ranks take turns at tiles of whole chunks, so that each is decoded once. */
static Finding scan_share(const Plan *plan, Source *source, int64_t limit)
{
    const ArrayInfo *info = &source->info;
    Error *error = plan->arena->error;
    Rect whole = array_rect(info);
    int64_t pixels = greatest(limit / (1 + source->copies) / array_pixel_bytes(info), 1);
    Grid tiles = source->chunk_bytes ? grid_grow(source->chunk, whole, source->cache_bytes / source->chunk_bytes)
                                     : grid_fit(whole, pixels);
    if (plan->team->rank >= grid_count(tiles, whole) || !source_open(source, error))
        return FOUND_NOTHING;
    char *values = host_allocate(least(pixels, rect_pixels(whole)) * array_pixel_bytes(info), error);
    Finding found = FOUND_NOTHING;
    for (int64_t i = plan->team->rank; i < grid_count(tiles, whole) && !found && error_ok(error);
         i += plan->team->size) {
        Rect tile = source->expected = grid_piece(tiles, whole, i);
        Grid pieces = grid_fit(tile, pixels);
        for (int64_t j = 0; j < grid_count(pieces, tile) && !found && error_ok(error); j++) {
            View piece = view_dense(values, info->type, info->channels, grid_piece(pieces, tile, j));
            found = scan_piece(plan, source, &piece);
        }
    }
    free(values);
    source_close(source);
    source->expected = (Rect){0};
    return found;
}

bool scan_finds_missing(const Plan *plan, Source *source, int64_t limit)
{
    Type with_nan = source->info.type;
    source->info.type = source->integers.type;
    Finding found = team_reduce_one(plan->team, REDUCE_MAX, scan_share(plan, source, least(limit, LARGEST_PIECE)));
    source->info.type = with_nan;
    if (found == FOUND_STOP)
        error_set(plan->arena->error, STATUS_STOPPED, "stopped on request before any work; run again with --resume");
    return found == FOUND_MISSING;
}
