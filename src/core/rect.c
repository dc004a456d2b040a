#include "core/rect.h"

bool rect_equal(Rect a, Rect b)
{
    return memcmp(&a, &b, sizeof a) == 0;
}

bool rect_contains(Rect outer, Rect inner)
{
    return rect_equal(rect_intersect(outer, inner), inner);
}

Rect rect_intersect(Rect a, Rect b)
{
    Rect both = {
        .frame = greatest(a.frame, b.frame), .row = greatest(a.row, b.row), .column = greatest(a.column, b.column)};
    both.frames = greatest(0, least(a.frame + a.frames, b.frame + b.frames) - both.frame);
    both.rows = greatest(0, least(a.row + a.rows, b.row + b.rows) - both.row);
    both.columns = greatest(0, least(a.column + a.columns, b.column + b.columns) - both.column);
    return both;
}

Rect rect_transposed(Rect rect)
{
    return (Rect){.frame = rect.frame,
                  .row = rect.column,
                  .column = rect.row,
                  .frames = rect.frames,
                  .rows = rect.columns,
                  .columns = rect.rows};
}

Grid grid_fit(Rect rect, int64_t pixels)
{
    if (rect_is_empty(rect))
        return (Grid){1, 1, 1};
    return (Grid){.frames = clamp(pixels / (rect.rows * rect.columns), 1, rect.frames),
                  .rows = clamp(pixels / rect.columns, 1, rect.rows),
                  .columns = clamp(pixels, 1, rect.columns)};
}

Grid grid_grow(Grid unit, Rect rect, int64_t count)
{
    Rect units = {.frame = 0,
                  .row = 0,
                  .column = 0,
                  .frames = divide_up(rect.frames, unit.frames),
                  .rows = divide_up(rect.rows, unit.rows),
                  .columns = divide_up(rect.columns, unit.columns)};
    Grid grid = grid_fit(units, count);
    return (Grid){grid.frames * unit.frames, grid.rows * unit.rows, grid.columns * unit.columns};
}

int64_t grid_count(Grid grid, Rect rect)
{
    if (rect_is_empty(rect))
        return 0;
    return divide_up(rect.frames, grid.frames) * divide_up(rect.rows, grid.rows) *
           divide_up(rect.columns, grid.columns);
}

Rect grid_piece(Grid grid, Rect rect, int64_t index)
{
    int64_t across = divide_up(rect.columns, grid.columns), down = divide_up(rect.rows, grid.rows);
    Rect piece = {.frame = rect.frame + index / (across * down) * grid.frames,
                  .row = rect.row + index / across % down * grid.rows,
                  .column = rect.column + index % across * grid.columns,
                  .frames = grid.frames,
                  .rows = grid.rows,
                  .columns = grid.columns};
    return rect_intersect(piece, rect);
}

Rect grid_middle(Grid grid, Rect rect)
{
    Rect piece = {.frame = rect.frame,
                  .row = rect.row + (rect.rows - grid.rows) / 2,
                  .column = rect.column + (rect.columns - grid.columns) / 2,
                  .frames = grid.frames,
                  .rows = grid.rows,
                  .columns = grid.columns};
    return rect_intersect(piece, rect);
}

int64_t grid_touched(Grid grid, Rect rect)
{
    if (rect_is_empty(rect))
        return 0;
    rect.frames += modulo(rect.frame, grid.frames);
    rect.rows += modulo(rect.row, grid.rows);
    rect.columns += modulo(rect.column, grid.columns);
    return grid_count(grid, rect);
}
