#include "engine/rearrange.h"

#include "engine/move.h"
#include "engine/reach_grid.h"

#include <stdlib.h>

_Static_assert((int)MAX_AXES <= (int)MAX_DIGITS, "each track is a digit");

Rearrangement rearrangement_of(const Axes *axes)
{
    Rearrangement rearrangement = {.count = axes->count};
    int frames = axes_frame_count(axes);
    for (int i = axes->count - 1; i >= 0; i--) {
        Track *track = &rearrangement.tracks[i];
        *track = (Track){axes->list[i].length, 1, i < frames ? AXIS_FRAMES : AXIS_ROWS + i - frames};
        if (i + 1 < frames)
            track->step = track[1].step * track[1].length;
    }
    return rearrangement;
}

void rearrangement_slice(Rearrangement *rearrangement, int index, int64_t first, int64_t step, int64_t count)
{
    Track *track = &rearrangement->tracks[index];
    rearrangement->origin[track->axis] += first * track->step;
    track->step *= count > 1 ? step : 1;
    track->length = count;
}

void rearrangement_permute(Rearrangement *rearrangement, const int *order)
{
    const Rearrangement before = *rearrangement;
    for (int i = 0; i < before.count; i++)
        rearrangement->tracks[i] = before.tracks[order[i]];
}

/* The same with the fewest tracks. */
static Rearrangement simplify(const Rearrangement *given)
{
    Rearrangement simple = *given;
    simple.count = 0;
    for (const Track *track = given->tracks; track < given->tracks + given->count; track++) {
        Track *outer = simple.count > 0 ? &simple.tracks[simple.count - 1] : NULL;
        if (track->length == 1)
            continue;
        if (outer && outer->axis == track->axis && outer->step == track->step * track->length)
            *outer = (Track){outer->length * track->length, track->step, track->axis};
        else
            simple.tracks[simple.count++] = *track;
    }
    return simple;
}

/* The values of a track that a tile takes: `count` from `first` on, and then again from 0. */
typedef struct Turns {
    int64_t first, count;
} Turns;

/* `each` is the number of elements that one value of the track lasts for. */
static Turns find_turns(const ArrayInfo *result, Rect tile, int64_t length, int64_t each)
{
    const int64_t firsts[] = {0, tile.column, tile.row, tile.frame};
    const int64_t counts[] = {result->channels, tile.columns, tile.rows, tile.frames};
    const int64_t lengths[] = {result->channels, result->columns, result->rows, result->frames};
    int64_t low = 0, high = 0, weight = 1;
    /* An axis whose every step is whole laps of the track has no say in it. */
    for (int i = 0; i < COUNT_OF(firsts) && weight % (length * each) != 0; weight *= lengths[i++]) {
        low += firsts[i] * weight;
        high += (firsts[i] + counts[i] - 1) * weight;
    }
    int64_t count = high / each - low / each + 1;
    return count < length ? (Turns){low / each % length, count} : (Turns){0, length};
}

/* What a tile reads. A track's values below its `start` are found a whole axis further on, in its own direction. */
typedef struct Reading {
    Rect rect;
    int64_t starts[MAX_AXES];
} Reading;

static int count_moving(const Rearrangement *rearrangement, Axis axis)
{
    int count = 0;
    for (int i = 0; i < rearrangement->count; i++)
        count += rearrangement->tracks[i].axis == axis && rearrangement->tracks[i].step != 0;
    return count;
}

static Reading find_reading(const Stage *stage, Rect tile)
{
    const Rearrangement *rearrangement = stage->state;
    Reading reading = {0};
    int64_t firsts[MAX_DIMENSIONS], counts[MAX_DIMENSIONS] = {1, 1, 1, 1}, each = 1;
    memcpy(firsts, rearrangement->origin, sizeof firsts);
    for (int i = rearrangement->count - 1; i >= 0; each *= rearrangement->tracks[i--].length) {
        const Track *track = &rearrangement->tracks[i];
        Turns turns = find_turns(&stage->result->info, tile, track->length, each);
        int64_t step = llabs(track->step), distance = step * (turns.count - 1);
        if (turns.first + turns.count > track->length) {
            distance += array_length(&stage->inputs[0]->info, track->axis) - step * track->length;
            if (track->axis != AXIS_CHANNELS && count_moving(rearrangement, track->axis) == 1 &&
                distance < step * (track->length - 1)) {
                reading.starts[i] = turns.first;
            } else {
                turns.first = 0;
                distance = step * (track->length - 1);
            }
        }
        firsts[track->axis] += turns.first * track->step - (track->step < 0 ? distance : 0);
        counts[track->axis] += distance;
    }
    reading.rect = (Rect){firsts[AXIS_FRAMES], firsts[AXIS_ROWS], firsts[AXIS_COLUMNS],
                          counts[AXIS_FRAMES], counts[AXIS_ROWS], counts[AXIS_COLUMNS]};
    return reading;
}

static void reach(const Stage *stage, Rect output, Rect *inputs)
{
    inputs[0] = find_reading(stage, output).rect;
}

/* Where an axis of the result holds several tracks, a block is one lap of the innermost. */
static Grid blocks(const Stage *stage)
{
    const Rearrangement *rearrangement = stage->state;
    const ArrayInfo *result = &stage->result->info;
    int64_t sides[] = {1, 1, 1}, weight = result->channels;
    for (int axis = AXIS_COLUMNS; axis >= AXIS_FRAMES; weight *= array_length(result, axis--)) {
        int64_t each = 1, length = array_length(result, axis);
        for (int i = rearrangement->count - 1; i >= 0; each *= rearrangement->tracks[i--].length) {
            int64_t lap = rearrangement->tracks[i].length;
            if (each == weight && lap > 0 && lap < length && length % lap == 0)
                sides[axis] = lap;
        }
    }
    return (Grid){sides[AXIS_FRAMES], sides[AXIS_ROWS], sides[AXIS_COLUMNS]};
}

static void add_digit(Rearranging *work, Digit digit)
{
    Digit *outer = work->digit_count > 0 ? &work->digits[work->digit_count - 1] : NULL;
    if (outer && outer->start == 0 && digit.start == 0 && outer->stride == digit.stride * digit.length)
        *outer = (Digit){.length = outer->length * digit.length, .stride = digit.stride};
    else
        work->digits[work->digit_count++] = digit;
}

/* The digits number elements so far. Where the last does not hold whole pixels, each element passes for a pixel. */
static void split_off_channels(Rearranging *work)
{
    int channels = work->channels;
    Digit *last = &work->digits[work->digit_count - 1];
    if (last->length % channels != 0) {
        work->columns *= channels;
        work->output.rect.column *= channels;
        work->output.rect.columns *= channels;
        work->channels = work->output.channels = 1;
        return;
    }
    work->channel_stride = last->stride;
    *last = (Digit){last->length / channels, last->stride * channels, last->start / channels, last->jump};
    work->digit_count -= last->length == 1 && work->digit_count > 1;
}

static void compute(const Stage *stage, const TileWork *tile)
{
    const Rearrangement *rearrangement = stage->state;
    const View *input = &tile->inputs[0];
    Reading reading = find_reading(stage, tile->output.rect);
    const int64_t size = type_size(input->type);
    const int64_t strides[] = {[AXIS_FRAMES] = input->frame_stride,
                               [AXIS_ROWS] = input->pitch,
                               [AXIS_COLUMNS] = input->channels * size,
                               [AXIS_CHANNELS] = size};
    const int64_t firsts[MAX_DIMENSIONS] = {
        [AXIS_FRAMES] = reading.rect.frame, [AXIS_ROWS] = reading.rect.row, [AXIS_COLUMNS] = reading.rect.column};
    Rearranging work = {.output = tile->output,
                        .channels = tile->output.channels,
                        .rows = stage->result->info.rows,
                        .columns = stage->result->info.columns,
                        .input = input->data};
    for (int axis = 0; axis < MAX_DIMENSIONS; axis++)
        work.origin += (rearrangement->origin[axis] - firsts[axis]) * strides[axis];
    for (int i = 0; i < rearrangement->count; i++) {
        const Track *track = &rearrangement->tracks[i];
        int64_t lap = array_length(&stage->inputs[0]->info, track->axis) * strides[track->axis];
        add_digit(&work, (Digit){track->length, track->step * strides[track->axis], reading.starts[i],
                                 track->step < 0 ? -lap : lap});
    }
    if (work.digit_count == 0)
        add_digit(&work, (Digit){.length = 1});
    split_off_channels(&work);
    DEVICE_CALL(tile->device, rearrange, &work);
}

static void reference(const Stage *stage, const TileWork *work)
{
    const Rearrangement *rearrangement = stage->state;
    const ArrayInfo *from = &stage->inputs[0]->info, *to = &stage->result->info;
    const View *input = &work->inputs[0];
    Rect at = work->output.rect, held = input->rect;
    int64_t first = ((at.frame * to->rows + at.row) * to->columns + at.column) * to->channels;
    for (int64_t i = 0; i < view_samples(&work->output); i++) {
        int64_t place[MAX_DIMENSIONS], index = first + i;
        memcpy(place, rearrangement->origin, sizeof place);
        for (int k = rearrangement->count - 1; k >= 0; k--) {
            const Track *track = &rearrangement->tracks[k];
            place[track->axis] += index % track->length * track->step;
            index /= track->length;
        }
        const char *row = view_row(input, modulo(place[AXIS_FRAMES] - held.frame, from->frames),
                                   modulo(place[AXIS_ROWS] - held.row, from->rows));
        int64_t sample =
            modulo(place[AXIS_COLUMNS] - held.column, from->columns) * from->channels + place[AXIS_CHANNELS];
        element_store(work->output.data, input->type, i, element_load(row, input->type, sample));
    }
}

static bool is_crop(const Rearrangement *simple, const ArrayInfo *from, const ArrayInfo *to)
{
    int count = 0;
    for (int axis = AXIS_FRAMES; axis <= AXIS_CHANNELS; axis++) {
        if (array_length(to, axis) == 1)
            continue;
        const Track *track = count < simple->count ? &simple->tracks[count++] : NULL;
        if (!track || track->axis != (Axis)axis || track->step != 1 || track->length != array_length(to, axis))
            return false;
    }
    return from->channels == to->channels;
}

static bool repeats(const Rearrangement *simple)
{
    for (int i = 0; i < simple->count; i++)
        if (simple->tracks[i].step == 0)
            return true;
    return false;
}

static bool is_in_order(const Rearrangement *simple)
{
    bool in_order = true;
    for (const Track *outer = simple->tracks, *inner = outer + 1; inner < simple->tracks + simple->count;
         outer = inner++)
        in_order &=
            outer->axis < inner->axis || (outer->axis == inner->axis && llabs(outer->step) > llabs(inner->step));
    return in_order;
}

Stage rearrangement_stage(const Rearrangement *rearrangement, const ArrayInfo *from, const ArrayInfo *to, Arena *arena)
{
    static const TileOp TILES[] = {
        [LOCALITY_REPEATED] = {LOCALITY_REPEATED, .reach = reach, .compute = compute, .reference = reference},
        [LOCALITY_SPREAD] = {LOCALITY_SPREAD, .reach = reach, .compute = compute, .reference = reference,
                             .shape_tiles = reach_grid_choose, .blocks = blocks},
        [LOCALITY_ELSEWHERE] = {LOCALITY_ELSEWHERE, .reach = reach, .compute = compute, .reference = reference,
                                .shape_tiles = reach_grid_choose, .blocks = blocks},
    };
    Rearrangement simple = simplify(rearrangement);
    if (is_crop(&simple, from, to)) {
        Rect *part = arena_allocate(arena, sizeof *part);
        if (part)
            *part = (Rect){simple.origin[AXIS_FRAMES],
                           simple.origin[AXIS_ROWS],
                           simple.origin[AXIS_COLUMNS],
                           to->frames,
                           to->rows,
                           to->columns};
        return (Stage){.op = array_same_extent(from, to) ? &COPY_TILES : &CROP_TILES, .state = part};
    }
    Rearrangement *kept = arena_allocate(arena, sizeof *kept);
    if (kept)
        *kept = simple;
    Locality locality = repeats(&simple)       ? LOCALITY_REPEATED
                        : is_in_order(&simple) ? LOCALITY_SPREAD
                                               : LOCALITY_ELSEWHERE;
    return (Stage){.op = &TILES[locality], .state = kept};
}

/* Out of order, a chunk would be decoded again and again. Across the rows, each read would be tiny. */
bool rearrangement_streams(const Rearrangement *rearrangement, const Band *input)
{
    Rearrangement simple = simplify(rearrangement);
    bool along_rows = true;
    for (int i = 0; i + 1 < simple.count; i++)
        along_rows &= simple.tracks[i].axis != AXIS_COLUMNS || simple.tracks[i + 1].axis == AXIS_CHANNELS;
    return is_in_order(&simple) || (along_rows && !band_compressed_source(input));
}
