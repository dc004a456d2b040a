#include "engine/split.h"

Split split_by_rows(int ranks)
{
    return (Split){.axis = AXIS_ROWS, .ranks = ranks};
}

Rect split_band(Split split, Rect whole, int rank)
{
    assert(split.axis == AXIS_ROWS || split.axis == AXIS_FRAMES);
    int64_t length = split.axis == AXIS_ROWS ? whole.rows : whole.frames;
    length = split.unit ? split.rows : length;
    int64_t each = length / split.ranks, longer = length % split.ranks;
    int64_t first = rank * each + least(rank, longer), end = first + each + (rank < longer);
    if (split.unit) {
        first = divide_up(first, split.unit);
        end = divide_up(end, split.unit);
    }
    return split.axis == AXIS_ROWS ? rect_with_rows(whole, whole.row + first, whole.row + end)
                                   : rect_with_frames(whole, whole.frame + first, whole.frame + end);
}

Strips strips_fit(Rect whole, Split split, int64_t pixels)
{
    return (Strips){whole, split, grid_fit(split_band(split, whole, 0), pixels)};
}

int64_t strips_count(const Strips *strips)
{
    return grid_count(strips->grid, split_band(strips->split, strips->whole, 0));
}

Rect strips_at(const Strips *strips, int rank, int64_t index)
{
    Rect band = split_band(strips->split, strips->whole, rank), longest = split_band(strips->split, strips->whole, 0);
    longest.frame = band.frame;
    longest.row = band.row;
    return rect_intersect(grid_piece(strips->grid, longest, index), band);
}
