/*
 * The tiles of one sweep of tallies. A piece is a whole subtree along each axis, so its size does not show in the bits.
 * Its tallies wait on a stack until their neighbour in the tree is done, as the carries of a binary counter do.
 */
#include "ops/reduce/state.h"

/* The stack of even one pixel takes some room, and more is not worth a large tile. */
#define LEAST_SCRATCH_BYTES (8 * KIB)
#define MOST_SCRATCH_BYTES (256 * MIB)
/* With so many frames in a piece, its tallies take little time beside its values. */
enum { FRAMES_IN_PIECE = 16 };
#define MOST_PIECE_BYTES (128 * MIB) /* that whole frames may take for that */

Rect level_domain(const Level *level, Rect output)
{
    Grid group = level->group;
    Rect scaled = {.frame = output.frame * group.frames,
                   .row = output.row * group.rows,
                   .column = output.column * group.columns,
                   .frames = output.frames * group.frames,
                   .rows = output.rows * group.rows,
                   .columns = output.columns * group.columns};
    return rect_intersect(scaled, array_rect(&level->input->info));
}

static Rect portion_of(const Level *level, int rank)
{
    Rect band = band_owned(level->output, rank);
    if (level->portion == PORTION_ALL || rect_is_empty(band))
        return band;
    bool overhangs = !rect_contains(band_owned(level->input, rank), level_domain(level, band));
    bool by_rows = level->output->split.axis == AXIS_ROWS;
    int64_t first = by_rows ? band.row : band.frame, end = first + (by_rows ? band.rows : band.frames);
    if (level->portion == PORTION_INNER)
        end -= overhangs;
    else
        first = end - overhangs;
    return by_rows ? rect_with_rows(band, first, end) : rect_with_frames(band, first, end);
}

static Rect rect_of_grid(Grid grid)
{
    return (Rect){.frames = grid.frames, .rows = grid.rows, .columns = grid.columns};
}

/* How many pieces a block's domain has along each axis. */
static Grid count_pieces(const Level *level, Rect domain)
{
    Grid group = level->group, piece = level->piece;
    if (rect_is_empty(domain))
        return (Grid){1, 1, 1};
    return (Grid){divide_up(least(domain.frames, group.frames), piece.frames),
                  divide_up(least(domain.rows, group.rows), piece.rows),
                  divide_up(least(domain.columns, group.columns), piece.columns)};
}

static Grid tile_grid(const Level *level)
{
    Grid block = level->block, piece = level->piece;
    return (Grid){block.frames * piece.frames, block.rows * piece.rows, block.columns * piece.columns};
}

static Turn turn_of(const Level *level, Rect block, int64_t piece)
{
    Grid counts = count_pieces(level, level_domain(level, block));
    Turn turn = {.last = piece == rect_pixels(rect_of_grid(counts)) - 1};
    if (level->any_order) {
        turn.slot = turn.merges = piece > 0;
        return turn;
    }
    const int64_t lengths[] = {counts.columns, counts.rows, counts.frames};
    bool carries = true;
    for (int i = 0; i < COUNT_OF(lengths); piece /= lengths[i++]) {
        uint64_t place = piece % lengths[i];
        bool ends = (int64_t)place == lengths[i] - 1;
        turn.slot += __builtin_popcountll(place);
        if (carries)
            turn.merges += ends ? __builtin_popcountll(place) : __builtin_ctzll(~place);
        carries &= ends;
    }
    return turn;
}

static void locate(const void *op, int rank, Tile *tile)
{
    const Level *level = op;
    Rect portion = portion_of(level, rank), longest = level->longest;
    longest.frame = portion.frame;
    longest.row = portion.row;
    Rect block = rect_intersect(grid_piece(level->block, longest, tile->index / level->pieces), portion);
    Rect domain = level_domain(level, block);
    int64_t piece = tile->index % level->pieces, count = rect_pixels(rect_of_grid(count_pieces(level, domain)));
    if (rect_is_empty(block) || piece >= count)
        return;
    tile->output = block;
    tile->unfinished = piece < count - 1;
    if (!rect_is_empty(domain))
        tile->inputs[0] = grid_piece(tile_grid(level), domain, piece);
}

static void compute(void *op, const Tile *tile, const View *inputs, const View *output)
{
    const Level *level = op;
    calls_queue(level, turn_of(level, tile->output, tile->index % level->pieces), &inputs[0], output);
}

Sweep level_sweep(Level *level)
{
    return (Sweep){.inputs = {level->input},
                   .input_count = 1,
                   .output = level->output,
                   .tile_count = grid_count(level->block, level->longest) * level->pieces,
                   .locate = locate,
                   .compute = compute,
                   .op = level};
}

/* `room` is the most places of the input's `length` that a tile may have. */
static void cut_axis(int64_t room, int64_t length, int64_t group, int64_t *block, int64_t *piece)
{
    *piece = room >= least(length, group) ? group : power_of_two_from(room / 2 + 1);
    *block = room >= length ? divide_up(length, group) : greatest(room / group, 1);
}

static int bits_for(int64_t count)
{
    return __builtin_ctzll(power_of_two_from(count));
}

static bool reduces_only_frames_and_columns(const Level *level)
{
    return level->group.frames > 1 && level->group.rows == 1;
}

/* Tiles go in storage order, but for a reduction over frames a strip of rows takes them all before the next. */
static Grid choose_room(const Level *level, Rect domain, int64_t pixels)
{
    Grid room = grid_fit(domain, pixels);
    const Source *source = band_compressed_source(level->input);
    if (!reduces_only_frames_and_columns(level) || room.columns < domain.columns)
        return room;
    if (source) {
        if (room.rows < domain.rows && room.rows > source->chunk.rows)
            room.rows -= room.rows % source->chunk.rows;
        return room;
    }
    /* In place, a tile of all frames is as quick to reach as any, and needs no stack. */
    int64_t wanted = level->input->store == STORE_DEVICE ? STRIDED_SPAN : FRAMES_IN_PIECE;
    int64_t frames = least(least(wanted, least(domain.frames, level->group.frames)), pixels / domain.columns);
    if (room.frames < frames)
        room = (Grid){frames, pixels / frames / domain.columns, domain.columns};
    return room;
}

/* Returns the scratch that such tiles need. */
static int64_t cut(Level *level, Rect domain, int64_t pixels)
{
    Grid room = choose_room(level, level->single_frames ? rect_with_frames(domain, 0, 1) : domain, pixels);
    Grid group = level->group;
    cut_axis(room.frames, domain.frames, group.frames, &level->block.frames, &level->piece.frames);
    cut_axis(room.rows, domain.rows, group.rows, &level->block.rows, &level->piece.rows);
    cut_axis(room.columns, domain.columns, group.columns, &level->block.columns, &level->piece.columns);
    Grid counts = count_pieces(level, domain);
    level->pieces = rect_pixels(rect_of_grid(counts));
    int64_t depth = level->any_order ? 1 : bits_for(counts.frames) + bits_for(counts.rows) + bits_for(counts.columns);
    level->slots = level->pieces > 1 ? depth + 1 : 0;
    calls_reserve(level, rect_intersect(rect_of_grid(tile_grid(level)), domain), rect_of_grid(level->block));
    return level->between_bytes[0] + level->between_bytes[1] + level->slots * level->slot_bytes;
}

static Rect longest_portion(const Level *level)
{
    Rect longest = {0};
    for (int rank = 0; rank < level->task->ranks; rank++) {
        Rect portion = portion_of(level, rank);
        if (rect_pixels(portion) > rect_pixels(longest))
            longest = (Rect){.frames = portion.frames, .rows = portion.rows, .columns = portion.columns};
    }
    return longest;
}

int64_t level_fit(Level *level, int64_t limit)
{
    level->longest = longest_portion(level);
    Rect domain = level_domain(level, level->longest);
    if (rect_is_empty(domain)) {
        Grid group = level->group;
        domain = rect_of_grid((Grid){greatest(level->longest.frames * group.frames, 1),
                                     greatest(level->longest.rows * group.rows, 1),
                                     greatest(level->longest.columns * group.columns, 1)});
    }
    int64_t pixel_bytes = array_pixel_bytes(&level->input->info);
    int64_t pixels = task_tile_pixels(level->task, limit, pixel_bytes);
    int64_t allowed = clamp(limit, LEAST_SCRATCH_BYTES, MOST_SCRATCH_BYTES);
    /* A chunk is decoded once only if one strip holds all its rows, so the stack comes before the size of a piece. */
    const Source *source = band_compressed_source(level->input);
    if (source && reduces_only_frames_and_columns(level)) {
        int64_t strip = least(source->chunk.rows, domain.rows) * domain.columns;
        pixels = greatest(least(pixels, limit / 8 / pixel_bytes), least(strip, limit / pixel_bytes));
        /* The blocks of one tile are decoded side by side, up to half a cache of them. */
        int64_t side_by_side = source->worker_bytes > 0 ? source->cache_bytes / 2 : 0;
        int64_t piece = least(FRAMES_IN_PIECE * domain.rows * domain.columns * pixel_bytes, MOST_PIECE_BYTES);
        pixels = greatest(pixels, least(greatest(side_by_side, piece), limit / 8) / pixel_bytes);
        allowed = greatest(limit, LEAST_SCRATCH_BYTES);
    }
    for (pixels = clamp(pixels, 1, rect_pixels(domain));; pixels /= 2) {
        int64_t scratch = cut(level, domain, pixels);
        int64_t written = rect_pixels(rect_of_grid(level->block)) * array_pixel_bytes(&level->output->info);
        if (pixels == 1 || (scratch <= allowed && (written <= limit || level->output->store == STORE_DEVICE)))
            return scratch;
    }
}
