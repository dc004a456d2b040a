/* The kernel calls for one tile of tallies. Axes go in a fixed order: columns, rows, frames, and last of all channels.
 */
#include "ops/reduce/state.h"

static const Axis ORDER[] = {AXIS_COLUMNS, AXIS_ROWS, AXIS_FRAMES};

typedef struct Calls {
    const Level *level;
    Reducing work; /* the next call, whose input is what the last one wrote */
    int side;
} Calls;

static const Reduce *reduce_of(const Level *level)
{
    return level->task->state;
}

static int tally_channels(const Level *level)
{
    return level->task->inputs[0]->info.channels * tally_words(reduce_of(level)->question.kind);
}

static int64_t *length_along(Rect *rect, Axis axis)
{
    return axis == AXIS_FRAMES ? &rect->frames : axis == AXIS_ROWS ? &rect->rows : &rect->columns;
}

static int64_t tally_bytes(const Level *level, Rect rect)
{
    return rect_pixels(rect) * tally_channels(level) * (int64_t)sizeof(double);
}

static bool ends_with_channels(const Level *level)
{
    return !level->writes_tallies && reduce_of(level)->reduced[AXIS_CHANNELS] &&
           level->task->inputs[0]->info.channels > 1;
}

static View scratch_view(const Level *level, int64_t at, Rect rect)
{
    View view =
        view_dense(level->task->scratch.data + level->scratch_at + at, TYPE_FLOAT64, tally_channels(level), rect);
    view.on_device = true;
    return view;
}

static View slot_view(const Calls *calls, int slot, Rect block)
{
    const Level *level = calls->level;
    assert(slot < level->slots);
    return scratch_view(level, level->between_bytes[0] + level->between_bytes[1] + slot * level->slot_bytes, block);
}

static View between_view(Calls *calls, Rect rect)
{
    int side = calls->side;
    calls->side = !side;
    assert(tally_bytes(calls->level, rect) <= calls->level->between_bytes[side]);
    return scratch_view(calls->level, side * calls->level->between_bytes[0], rect);
}

static void call(Calls *calls, const View *to, bool writes_tallies)
{
    calls->work.output = *to;
    calls->work.writes_tallies = writes_tallies;
    DEVICE_CALL(calls->level->task->context->device, reduce, &calls->work);
    calls->work.input = *to;
    calls->work.reads_tallies = true;
}

static void aim(Calls *calls, Axis axis, int64_t length, int64_t group)
{
    calls->work.axis = axis;
    calls->work.length = length;
    calls->work.span = least(group, power_of_two_from(length));
    calls->work.span = reducing_widest_span(&calls->work);
}

static bool same_size(Rect a, Rect b)
{
    return a.frames == b.frames && a.rows == b.rows && a.columns == b.columns;
}

/* Rows that are a power of two long and have no gaps are in the same tree as one long row, which saves a call. */
static void join_rows(Calls *calls, Grid *group, Rect block)
{
    View *view = &calls->work.input;
    int64_t columns = view->rect.columns;
    if (block.rows > 1 || block.columns > 1 || columns != power_of_two_from(columns) ||
        view->pitch != view_row_bytes(view) || calls->work.question.kind == TALLY_PLACE)
        return;
    view->rect.columns *= view->rect.rows;
    view->rect.rows = 1;
    group->columns = power_of_two_from(view->rect.columns);
}

/* Leaves it to the caller to make the last call, which is aimed. Returns false if no call is needed. */
static bool reduce_pixels(Calls *calls, const View *output)
{
    Rect block = output->rect;
    if (rect_is_empty(calls->work.input.rect)) {
        calls->work.input = (View){.data = output->data};
        aim(calls, AXIS_FRAMES, 0, 1);
        return true;
    }
    Grid group = calls->level->group;
    join_rows(calls, &group, block);
    int64_t groups[] = {group.columns, group.rows, group.frames};
    for (int i = 0; i < COUNT_OF(ORDER); i++) {
        Rect rect = calls->work.input.rect;
        for (int64_t *length = length_along(&rect, ORDER[i]); *length > *length_along(&block, ORDER[i]);) {
            aim(calls, ORDER[i], *length, groups[i]);
            groups[i] /= calls->work.span;
            *length = divide_up(*length, calls->work.span);
            if (same_size(rect, block))
                return true;
            View between = between_view(calls, rect);
            call(calls, &between, true);
        }
    }
    aim(calls, AXIS_FRAMES, block.frames, 1);
    return false;
}

/* Two slots pass for two frames. */
static void merge_slots(Calls *calls, int lower, Rect block)
{
    View slot = slot_view(calls, lower, block);
    slot.rect = (Rect){.frames = 1, .rows = block.frames * block.rows, .columns = block.columns};
    slot.frame_stride = calls->level->slot_bytes;
    calls->work.input = slot;
    calls->work.input.rect.frames = 2;
    aim(calls, AXIS_FRAMES, 2, 2);
    call(calls, &slot, true);
}

void calls_queue(const Level *level, Turn turn, const View *input, const View *output)
{
    const Reduce *reduce = reduce_of(level);
    Rect block = output->rect;
    Calls calls = {.level = level,
                   .work = {.question = reduce->question, .input = *input, .reads_tallies = level->reads_tallies}};
    bool pending = reduce_pixels(&calls, output);
    if (turn.slot > 0 || !turn.last) {
        View slot = slot_view(&calls, turn.slot, block);
        call(&calls, &slot, true);
        for (int i = 1; i <= turn.merges; i++)
            merge_slots(&calls, turn.slot - i, block);
        if (!turn.last)
            return;
        calls.work.input = slot_view(&calls, 0, block);
        aim(&calls, AXIS_FRAMES, block.frames, 1);
        pending = false;
    }
    if (ends_with_channels(level)) {
        if (pending) {
            View between = between_view(&calls, block);
            call(&calls, &between, true);
        }
        aim(&calls, AXIS_CHANNELS, reduce->channels, MAX_CHANNELS);
    }
    call(&calls, output, level->writes_tallies);
}

/* No call takes a narrower span than this one does, and what the calls write only shrinks. */
void calls_reserve(Level *level, Rect tile, Rect block)
{
    int64_t groups[] = {level->group.columns, level->group.rows, level->group.frames}, sizes[3] = {0};
    int count = 0;
    for (int i = 0; i < COUNT_OF(ORDER); i++)
        for (int64_t *length = length_along(&tile, ORDER[i]); *length > *length_along(&block, ORDER[i]);) {
            int64_t span = least(groups[i], STRIDED_SPAN);
            groups[i] /= span;
            *length = divide_up(*length, span);
            if (ends_with_channels(level) || !same_size(tile, block))
                sizes[least(count++, 2)] = tally_bytes(level, tile);
        }
    if (ends_with_channels(level) && rect_is_empty(array_rect(&level->input->info)))
        sizes[0] = tally_bytes(level, block);
    level->between_bytes[0] = sizes[0];
    level->between_bytes[1] = sizes[1];
    level->slot_bytes = tally_bytes(level, block);
}
