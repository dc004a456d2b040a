/*
 * Reducing one axis of a view. Tallies merge along a binary tree over the places of that axis: 0 with 1, 2 with 3, then
 * those two pairs, and so on. So any stretch that is a power of two long, and starts at a multiple of that, can be done
 * apart from the rest without a change in the bits.
 */
#ifndef KERNELS_REDUCE_H
#define KERNELS_REDUCE_H

#include "core/view.h"
#include "kernels/tally.h"

/* A view of tallies is float64, with tally_words channels for each of the array's. */
typedef struct Reducing {
    Question question;
    View input, output; /* they may start at the same address, if the output has one place along the axis */
    bool reads_tallies, writes_tallies;
    Axis axis;
    int64_t length; /* of the axis in the input; it may be 0, and may leave out the last channel */
    int64_t span;   /* the places that make one of the output: a power of two, up to reducing_widest_span */
} Reducing;

/* One axis, or several that follow on without a gap. */
typedef struct Stride {
    int64_t count;
    int64_t from, to; /* bytes from one place to the next, in the input and in the output */
    int64_t index;    /* the same for Question's index */
} Stride;

/* Axes, from the innermost. Those that are not used have one place. */
typedef struct Lattice {
    Stride axes[MAX_DIMENSIONS];
    int used;
    int64_t count; /* of all places */
} Lattice;

SHARED Lattice lattice_of_one(void)
{
    Lattice lattice = {{{1, 0, 0, 0}, {1, 0, 0, 0}, {1, 0, 0, 0}, {1, 0, 0, 0}}, 0, 1};
    return lattice;
}

SHARED void lattice_add(Lattice *lattice, Stride outer)
{
    Stride *last = &lattice->axes[greatest(lattice->used - 1, 0)];
    lattice->count *= outer.count;
    if (lattice->used > 0 && outer.from == last->count * last->from && outer.to == last->count * last->to &&
        outer.index == last->count * last->index)
        last->count *= outer.count;
    else if (outer.count != 1)
        lattice->axes[lattice->used++] = outer;
}

/* The offsets of a place, which is numbered over the axes from `first` on. */
TALLY_INLINE Stride lattice_at(const Lattice *lattice, int first, int64_t place)
{
    Stride at = {0, 0, 0, 0};
    for (int i = first; i < MAX_DIMENSIONS && i < lattice->used; i++) {
        const Stride *axis = &lattice->axes[i];
        int64_t beyond = i + 1 < lattice->used ? place / axis->count : 0, here = place - beyond * axis->count;
        at.from += here * axis->from;
        at.to += here * axis->to;
        at.index += here * axis->index;
        place = beyond;
    }
    return at;
}

/* `words` elements make one item: a tally, or a value. */
SHARED int64_t view_items(const View *view, Axis axis, int words)
{
    if (axis == AXIS_CHANNELS)
        return view->channels / words;
    return axis == AXIS_COLUMNS ? view->rect.columns : axis == AXIS_ROWS ? view->rect.rows : view->rect.frames;
}

SHARED int64_t view_item_stride(const View *view, Axis axis, int words)
{
    if (axis == AXIS_FRAMES || axis == AXIS_ROWS)
        return axis == AXIS_FRAMES ? view->frame_stride : view->pitch;
    return type_size(view->type) * (axis == AXIS_COLUMNS ? view->channels : words);
}

/* A Reducing as kernels walk it. Each place of `kept` has a line of items along the axis. */
typedef struct ReducedLines {
    Stride along;
    Lattice kept;
    int64_t parts; /* spans in a line */
    int64_t first_index;
    int64_t item_bytes;
} ReducedLines;

SHARED ReducedLines reducing_lines(const Reducing *work)
{
    static_assert(AXIS_FRAMES == 0 && AXIS_CHANNELS == MAX_DIMENSIONS - 1, "axes are numbered in storage order");
    const int64_t *steps = work->question.index_steps;
    int words = tally_words(work->question.kind);
    int read = work->reads_tallies ? words : 1, written = work->writes_tallies ? words : 1;
    Rect rect = work->input.rect;
    ReducedLines lines;
    lines.kept = lattice_of_one();
    for (int i = AXIS_CHANNELS; i >= AXIS_FRAMES; i--) {
        Axis axis = (Axis)i;
        Stride stride = {view_items(&work->output, axis, written), view_item_stride(&work->input, axis, read),
                         view_item_stride(&work->output, axis, written), work->reads_tallies ? 0 : steps[axis]};
        if (axis == work->axis)
            lines.along = stride;
        else
            lattice_add(&lines.kept, stride);
    }
    lines.parts = lines.along.count;
    lines.along.count = work->length;
    lines.first_index =
        rect.frame * steps[AXIS_FRAMES] + rect.row * steps[AXIS_ROWS] + rect.column * steps[AXIS_COLUMNS];
    lines.item_bytes = read * type_size(work->input.type);
    return lines;
}

enum {
    SHORTEST_RUN = 32,
    LONGEST_WHOLE_RUN = 32768,
    RUN_SPAN = 8192,
    LONGEST_WHOLE_STRIDED = 512,
    STRIDED_SPAN = 256,
};

/* Whether the items of a span are neighbours in memory, and enough for several threads. */
SHARED bool reducing_has_runs(const Reducing *work)
{
    int words = work->reads_tallies ? tally_words(work->question.kind) : 1;
    return view_item_stride(&work->input, work->axis, words) == words * type_size(work->input.type) &&
           work->span >= SHORTEST_RUN;
}

SHARED int64_t power_of_two_from(int64_t value)
{
    int64_t power = 1;
    while (power < value)
        power *= 2;
    return power;
}

/* As much of `work->span` as one call should take. A longer line is cut into enough parts to keep a device busy. */
SHARED int64_t reducing_widest_span(const Reducing *work)
{
    if (reducing_has_runs(work))
        return work->span <= LONGEST_WHOLE_RUN ? work->span : (int64_t)RUN_SPAN;
    return work->span <= LONGEST_WHOLE_STRIDED ? work->span : (int64_t)STRIDED_SPAN;
}

#endif
