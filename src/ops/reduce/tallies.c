/*
 * Every statistic but the median and percentiles. Where the values of a result lie on several ranks, each first reduces
 * the subtrees that start in its band. Only their tallies, the parts, travel to the result's owner, who goes on up the
 * same tree.
 */
#include "ops/reduce/state.h"

/* A larger band is not worth copying for the sake of the subtree that reaches past its end. */
#define LARGEST_COPIED_BAND_BYTES MIB
/* Sums of 16-bit integers are exact in float64, and so the same in any order, up to this many. */
#define MOST_EXACT_TERMS (INT64_C(1) << 36)

static Grid whole_groups(const Reduce *reduce, const ArrayInfo *info)
{
    const bool *reduced = reduce->reduced;
    return (Grid){reduced[AXIS_FRAMES] ? power_of_two_from(info->frames) : 1,
                  reduced[AXIS_ROWS] ? power_of_two_from(info->rows) : 1,
                  reduced[AXIS_COLUMNS] ? power_of_two_from(info->columns) : 1};
}

static Level *add_level(Task *task, const Band *input, const Band *output, Grid group, Portion portion)
{
    Reduce *reduce = task->state;
    TallyKind kind = reduce->question.kind;
    bool exact = !type_is_float(task->inputs[0]->info.type) && (kind == TALLY_SUM || kind == TALLY_HALVES) &&
                 reduce->question.count <= MOST_EXACT_TERMS;
    Level *level = &reduce->levels[reduce->level_count++];
    *level = (Level){.task = task,
                     .input = input,
                     .output = output,
                     .reads_tallies = input == &reduce->parts,
                     .writes_tallies = output == &reduce->parts,
                     .group = group,
                     .portion = portion,
                     .any_order = exact || kind == TALLY_EXTREME || kind == TALLY_PLACE};
    return level;
}

Level *tallies_add_last_level(Task *task, const Band *input, const Band *output)
{
    return add_level(task, input, output, whole_groups(task->state, &input->info), PORTION_ALL);
}

/* Shapes the parts for subtrees of `unit` places along the split axis, and returns the group that makes each. */
static Grid shape_parts(Task *task, int64_t unit)
{
    Reduce *reduce = task->state;
    const Band *input = task->inputs[0];
    ArrayInfo info = input->info;
    Grid group = whole_groups(reduce, &info);
    bool by_rows = input->split.axis == AXIS_ROWS;
    group.frames = by_rows ? 1 : unit;
    group.rows = by_rows ? unit : group.rows;
    reduce->parts = (Band){.info = {.type = TYPE_FLOAT64,
                                    .layout = LAYOUT_IMAGE_STACK,
                                    .frames = divide_up(info.frames, group.frames),
                                    .rows = divide_up(info.rows, group.rows),
                                    .columns = divide_up(info.columns, group.columns),
                                    .channels = info.channels * tally_words(reduce->question.kind)},
                           .split = {input->split.axis, task->ranks, unit, by_rows ? info.rows : info.frames},
                           .store = STORE_DEVICE};
    return group;
}

/* What ranks fetch to finish the subtrees that start in their bands. */
static int64_t overhang_bytes(const Task *task, Grid group)
{
    const Reduce *reduce = task->state;
    const Level level = {.input = task->inputs[0], .group = group};
    int64_t pixels = 0;
    for (int rank = 0; rank < task->ranks; rank++) {
        Rect domain = level_domain(&level, band_owned(&reduce->parts, rank));
        pixels += rect_pixels(domain) - rect_pixels(rect_intersect(domain, band_owned(level.input, rank)));
    }
    return pixels * array_pixel_bytes(&level.input->info);
}

/* The unit with the least traffic whose parts fit, or 0 if the values themselves are less to send. */
static int64_t choose_unit(Task *task, int64_t limit)
{
    const Reduce *reduce = task->state;
    const Band *input = task->inputs[0];
    int64_t length = input->split.axis == AXIS_ROWS ? input->info.rows : input->info.frames;
    int64_t best = 0, least_bytes = array_bytes(&input->info);
    for (int64_t unit = 1; unit < length && least_bytes > 0; unit *= 2) {
        int64_t bytes = overhang_bytes(task, shape_parts(task, unit));
        bytes += array_bytes(&reduce->parts.info);
        if (bytes < least_bytes && band_bytes(&reduce->parts) <= limit) {
            best = unit;
            least_bytes = bytes;
        }
    }
    return best;
}

static void fit(Task *task, int64_t limit)
{
    Reduce *reduce = task->state;
    const Band *input = task->inputs[0];
    int64_t unit = reduce_crosses_ranks(task) ? choose_unit(task, limit) : 0, parts_bytes = 0;
    reduce->level_count = 0;
    if (unit > 0) {
        Grid group = shape_parts(task, unit);
        bool apart = input->store == STORE_DEVICE && band_bytes(input) > LARGEST_COPIED_BAND_BYTES &&
                     overhang_bytes(task, group) > 0;
        add_level(task, input, &reduce->parts, group, apart ? PORTION_INNER : PORTION_ALL);
        if (apart)
            add_level(task, input, &reduce->parts, group, PORTION_EDGE);
        input = &reduce->parts;
        parts_bytes = band_bytes(input);
    }
    tallies_add_last_level(task, input, task->result);
    for (Level *level = reduce->levels; level < reduce->levels + reduce->level_count; level++) {
        level->scratch_at = parts_bytes;
        task->scratch_bytes = greatest(task->scratch_bytes, parts_bytes + level_fit(level, limit));
        task->sweep = level_sweep(level);
        task_reserve(task, &task->sweep, 1);
    }
    task->sweep = level_sweep(&reduce->levels[0]);
    reduce_reserve_verify(task, limit);
}

static void start_level(Task *task, int level)
{
    Reduce *reduce = task->state;
    reduce->level = level;
    task->sweep = level_sweep(&reduce->levels[level]);
    task_start_sweep(task);
}

static void begin(Task *task)
{
    Reduce *reduce = task->state;
    Band *parts = &reduce->parts;
    if (reduce->level_count > 1)
        parts->view = view_padded(task->scratch.data, TYPE_FLOAT64, parts->info.channels,
                                  band_owned(parts, task->context->team->rank));
    start_level(task, 0);
}

/* The later levels are short, and ranks need not agree before each. */
static bool advance(Task *task)
{
    Reduce *reduce = task->state;
    while (!sweep_advance(&task->sweep, task->context)) {
        if (reduce->level + 1 == reduce->level_count)
            return false;
        start_level(task, reduce->level + 1);
    }
    return true;
}

static double share_done(const Task *task)
{
    return ((const Reduce *)task->state)->level > 0 ? 1 : sweep_share_done(&task->sweep);
}

const Action TALLY_ACTION = {
    .fit = fit, .begin = begin, .advance = advance, .verify = reduce_verify, .share_done = share_done, .steady = true};
