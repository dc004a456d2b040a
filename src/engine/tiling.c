#include "engine/tiling.h"

/* A tile and its margin are this many margins deep and tall if they can be, and at least this many wide. */
enum { MARGINS_IN_DEPTH = 4, MARGINS_IN_HEIGHT = 4, MARGINS_IN_WIDTH = 4 };

/* With less room than two margins, the margin would be fetched again and again for little else. */
static int64_t inside_margin(int64_t room, int64_t margin)
{
    return greatest(greatest(room - margin, room / 2), 1);
}

/* For `pixels` that are less than a frame of the band with its margin, which is `band_height` tall. */
static Grid choose_in_frame(Rect band, int64_t band_height, int64_t pixels, Margin margin)
{
    int64_t room = pixels / band.columns;
    int64_t wanted_height = clamp(MARGINS_IN_HEIGHT * margin.rows, 1, band_height);
    int64_t width = greatest(pixels / wanted_height, greatest(MARGINS_IN_WIDTH * margin.columns, 1));
    if (room >= wanted_height || width >= band.columns)
        return (Grid){1, least(inside_margin(room, margin.rows), band.rows), band.columns};
    int64_t height = pixels / width, across = divide_up(band.columns, width - margin.columns);
    int64_t rows = height >= band_height ? band.rows : least(inside_margin(height, margin.rows), band.rows);
    return (Grid){1, rows, divide_up(band.columns, across)};
}

Grid tiling_choose_grid(Rect whole, Split split, int64_t pixels, Margin margin)
{
    Rect band = split_band(split, whole, 0);
    if (rect_is_empty(band))
        return (Grid){1, 1, 1};
    int64_t band_height = least(band.rows + margin.rows, whole.rows);
    int64_t band_depth = least(band.frames + margin.frames, whole.frames), room = pixels / band.columns / band_height;
    int64_t least_frame = (2 * margin.rows + 1) * (2 * margin.columns + 1);
    int64_t depth = least(clamp(pixels / least_frame, margin.frames + 1, greatest(MARGINS_IN_DEPTH * margin.frames, 1)),
                          band_depth);
    Grid grid =
        room >= depth ? (Grid){1, band.rows, band.columns} : choose_in_frame(band, band_height, pixels / depth, margin);
    depth = greatest(depth, room);
    grid.frames = depth >= band_depth ? band.frames : least(inside_margin(depth, margin.frames), band.frames);
    return grid;
}

Tiling tiling_of_strips(Strips strips)
{
    return (Tiling){.order = TILES_STRIPS, .strips = strips, .count = strips_count(&strips)};
}

/* The tiles of one group of frames: the inner ones, and the two edges. */
static int64_t tiles_in_group(const Tiling *tiling)
{
    Rect band = split_band(tiling->strips.split, tiling->strips.whole, 0);
    return divide_up(band.rows - 2 * tiling->edge, tiling->strips.grid.rows) + 2;
}

Tiling tiling_with_edges(Strips strips, int64_t edge)
{
    Rect band = split_band(strips.split, strips.whole, 0);
    if (strips.split.ranks == 1 || strips.split.axis != AXIS_ROWS || rect_is_empty(band) || edge == 0 ||
        strips.grid.columns < band.columns || strips.grid.rows < edge || band.rows < 4 * edge)
        return tiling_of_strips(strips);
    Tiling tiling = {.order = TILES_EDGES_APART, .strips = strips, .edge = edge};
    tiling.strips.grid.rows = least(strips.grid.rows, divide_up(band.rows - 2 * edge, 2));
    tiling.count = divide_up(band.frames, strips.grid.frames) * tiles_in_group(&tiling);
    return tiling;
}

/* Each edge follows an inner tile, during which its halo travels. */
static Rect edge_or_inner_tile(const Tiling *tiling, Rect band, int64_t index)
{
    enum { TOP_EDGE = 1, BOTTOM_EDGE = 3 };
    Grid grid = tiling->strips.grid;
    int64_t place = index % tiles_in_group(tiling), frame = band.frame + index / tiles_in_group(tiling) * grid.frames;
    Rect group = rect_with_frames(band, frame, least(frame + grid.frames, band.frame + band.frames));
    int64_t end = band.row + band.rows;
    int64_t inner_first = least(band.row + tiling->edge, end), inner_end = greatest(end - tiling->edge, inner_first);
    if (place == TOP_EDGE)
        return rect_with_rows(group, band.row, inner_first);
    if (place == BOTTOM_EDGE)
        return rect_with_rows(group, inner_end, end);
    int64_t first = inner_first + (place - (place > TOP_EDGE) - (place > BOTTOM_EDGE)) * grid.rows;
    return rect_with_rows(group, first, least(first + grid.rows, inner_end));
}

Tiling tiling_in_order(Rect whole, Split split, int64_t pixels)
{
    Grid grid = grid_fit(whole, pixels);
    return (Tiling){.order = TILES_IN_ORDER, .strips = {whole, split, grid}, .count = grid_count(grid, whole)};
}

/* The rank's band of the result, grown backwards to where the input's chunks start. */
static Rect from_chunk_starts(const Tiling *tiling, int rank)
{
    Rect band = split_band(tiling->strips.split, tiling->strips.whole, rank), grown = band, origin = tiling->in_source;
    grown = rect_with_frames(grown, band.frame - (origin.frame + band.frame) % tiling->chunk.frames,
                             band.frame + band.frames);
    grown = rect_with_rows(grown, band.row - (origin.row + band.row) % tiling->chunk.rows, band.row + band.rows);
    return rect_with_columns(grown, -(origin.column % tiling->chunk.columns), band.columns);
}

Tiling tiling_of_chunks(Rect in_source, Split split, Grid chunk, int64_t chunks)
{
    Rect whole = {.frames = in_source.frames, .rows = in_source.rows, .columns = in_source.columns};
    Tiling tiling = {.order = TILES_OF_CHUNKS, .strips = {whole, split}, .chunk = chunk, .in_source = in_source};
    tiling.strips.grid = grid_grow(chunk, from_chunk_starts(&tiling, 0), chunks);
    for (int rank = 0; rank < split.ranks; rank++)
        tiling.count = greatest(tiling.count, grid_count(tiling.strips.grid, from_chunk_starts(&tiling, rank)));
    return tiling;
}

static Rect tile_in_band(const Tiling *tiling, int rank, int64_t index)
{
    const Strips *strips = &tiling->strips;
    if (tiling->order == TILES_STRIPS)
        return strips_at(strips, rank, index);
    Rect band = split_band(strips->split, strips->whole, rank);
    if (tiling->order == TILES_EDGES_APART)
        return edge_or_inner_tile(tiling, band, index);
    Rect cut = tiling->order == TILES_IN_ORDER ? strips->whole : from_chunk_starts(tiling, rank);
    return index < grid_count(strips->grid, cut) ? rect_intersect(grid_piece(strips->grid, cut, index), band)
                                                 : (Rect){0};
}

Rect tiling_at(const Tiling *tiling, int rank, int64_t index)
{
    Rect tile = tile_in_band(tiling, rank, index);
    if (tiling->ghost_rows == 0 || rect_is_empty(tile))
        return tile;
    Rect band = split_band(tiling->strips.split, tiling->strips.whole, rank);
    int64_t first = tile.row, end = tile.row + tile.rows;
    tile = rect_with_rows(tile, first - (first == band.row ? tiling->ghost_rows : 0),
                          end + (end == band.row + band.rows ? tiling->ghost_rows : 0));
    return tiling->wraps ? tile : rect_intersect(tile, tiling->strips.whole);
}
