#include "engine/wrap.h"

/* [first, end) along one axis. */
typedef struct Range {
    int64_t first, end;
} Range;

static Range frames_of(Rect rect)
{
    return (Range){rect.frame, rect.frame + rect.frames};
}

static Range rows_of(Rect rect)
{
    return (Range){rect.row, rect.row + rect.rows};
}

static Range columns_of(Rect rect)
{
    return (Range){rect.column, rect.column + rect.columns};
}

static Rect rect_of(Range frames, Range rows, Range columns)
{
    return (Rect){frames.first,          rows.first,
                  columns.first,         frames.end - frames.first,
                  rows.end - rows.first, columns.end - columns.first};
}

/* Where the repeat of the array that holds `index` starts. */
static int64_t repeat_start(int64_t index, int64_t period)
{
    return index >= 0 && index < period ? 0 : index - modulo(index, period);
}

static int count_pieces(Range range, int64_t period)
{
    int64_t length = range.end - repeat_start(range.first, period);
    return length <= period ? 1 : (int)divide_up(length, period);
}

static Range piece_of(Range range, int64_t period, int index)
{
    int64_t start = repeat_start(range.first, period) + index * period;
    return (Range){greatest(range.first, start), least(range.end, start + period)};
}

int wrap_count(Rect rect, Rect whole)
{
    if (rect_is_empty(rect))
        return 0;
    return count_pieces(frames_of(rect), whole.frames) * count_pieces(rows_of(rect), whole.rows) *
           count_pieces(columns_of(rect), whole.columns);
}

Rect wrap_piece(Rect rect, Rect whole, int index)
{
    if (index >= wrap_count(rect, whole))
        return (Rect){0};
    int across = count_pieces(columns_of(rect), whole.columns), down = count_pieces(rows_of(rect), whole.rows);
    return rect_of(piece_of(frames_of(rect), whole.frames, index / across / down),
                   piece_of(rows_of(rect), whole.rows, index / across % down),
                   piece_of(columns_of(rect), whole.columns, index % across));
}

Rect wrap_real(Rect piece, Rect whole)
{
    if (!rect_is_empty(piece)) {
        piece.frame -= repeat_start(piece.frame, whole.frames);
        piece.row -= repeat_start(piece.row, whole.rows);
        piece.column -= repeat_start(piece.column, whole.columns);
    }
    return piece;
}

/* The first repeat of `wanted` that starts in or after `held`. */
static Range next_repeat(Range held, Range wanted, int64_t period)
{
    int64_t shift = repeat_start(wanted.first - held.first, period);
    return (Range){wanted.first - shift, wanted.end - shift};
}

static Range cover(Range held, Range wanted, int64_t period)
{
    assert(wanted.end - wanted.first <= period);
    Range next = next_repeat(held, wanted, period);
    Range forwards = {held.first, greatest(held.end, next.end)};
    Range backwards = {next.first - period, greatest(held.end, next.end - period)};
    return forwards.end - forwards.first <= backwards.end - backwards.first ? forwards : backwards;
}

Rect wrap_cover(Rect held, Rect wanted, Rect whole)
{
    if (rect_is_empty(wanted))
        return held;
    if (rect_is_empty(held))
        return wanted;
    return rect_of(cover(frames_of(held), frames_of(wanted), whole.frames),
                   cover(rows_of(held), rows_of(wanted), whole.rows),
                   cover(columns_of(held), columns_of(wanted), whole.columns));
}

Rect wrap_find(Rect held, Rect wanted, Rect whole)
{
    if (rect_is_empty(wanted))
        return wanted;
    Rect found = rect_of(next_repeat(frames_of(held), frames_of(wanted), whole.frames),
                         next_repeat(rows_of(held), rows_of(wanted), whole.rows),
                         next_repeat(columns_of(held), columns_of(wanted), whole.columns));
    assert(rect_contains(held, found));
    return found;
}

View wrap_view(const View *held, Rect wanted, Rect whole)
{
    View part = view_part(held, wrap_find(held->rect, wanted, whole));
    part.rect = wanted;
    return part;
}
