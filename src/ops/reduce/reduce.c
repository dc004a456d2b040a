/* The keys of `reduce`, and the shape and type of its result. */
#include "ops/reduce/reduce.h"

#include "ops/dimensions.h"
#include "ops/reduce/state.h"

#define LEAST_SERIES_FRAME_BYTES (64 * KIB)

static const char *const STATISTICS[] = {
    [STATISTIC_SUM] = "sum",       [STATISTIC_MEAN] = "mean",     [STATISTIC_MIN] = "min",
    [STATISTIC_MAX] = "max",       [STATISTIC_STD] = "std",       [STATISTIC_VAR] = "var",
    [STATISTIC_NORM] = "norm",     [STATISTIC_MEDIAN] = "median", [STATISTIC_PERCENTILE] = "percentile",
    [STATISTIC_ARGMIN] = "argmin", [STATISTIC_ARGMAX] = "argmax", [STATISTIC_COUNT] = "count",
};

/* The dimensions that are reduced. */
typedef struct Over {
    bool all, has[MAX_AXES];
} Over;

static TallyKind choose_kind(const Question *question, Type type)
{
    switch (question->statistic) {
    case STATISTIC_MIN:
    case STATISTIC_MAX:
        return TALLY_EXTREME;
    case STATISTIC_ARGMIN:
    case STATISTIC_ARGMAX:
        return TALLY_PLACE;
    case STATISTIC_STD:
    case STATISTIC_VAR:
        return TALLY_MOMENTS;
    case STATISTIC_NORM:
        return TALLY_SQUARES;
    default:
        if (!type_is_float(type))
            return type == TYPE_INT32 ? TALLY_HALVES : TALLY_SUM;
        return question->omits_nan || question->statistic == STATISTIC_COUNT ? TALLY_COUNTED : TALLY_SUM;
    }
}

static Type natural_type(const Question *question, Type type)
{
    if (question->kind == TALLY_EXTREME)
        return type;
    bool whole = question->kind == TALLY_PLACE || question->statistic == STATISTIC_COUNT ||
                 (question->statistic == STATISTIC_SUM && !type_is_float(type));
    return whole ? TYPE_FLOAT64 : type_as_float(type);
}

static bool is_over(const Over *over, const Axes *axes, Axis axis)
{
    Dimensions found = dimensions_of(axes, axis);
    return over->all || (found.count > 0 && over->has[found.first]);
}

static ArrayInfo shape_result(const Question *question, const ArrayInfo *input, const Over *over, Arena *arena)
{
    ArrayInfo info = *input;
    Axes axes = array_axes(input);
    bool over_channels = is_over(over, &axes, AXIS_CHANNELS);
    for (int i = axes.count - 1, rows = axes_frame_count(&axes); i >= 0; i--) {
        if (over->all || !layout_has_columns(input->layout) || (over->has[i] && i != rows && i != rows + 1))
            axes_remove(&axes, i);
        else if (over->has[i])
            axes.list[i] = dimension_new(axes.list[i].name, 1);
    }
    array_set_axes(&info, &axes, arena);
    /* Only a value among the others is still an opacity, a colour of the same picture, or the same quantity. */
    Statistic statistic = question->statistic;
    bool among = question->kind == TALLY_EXTREME || statistic == STATISTIC_MEAN || is_quantile(question);
    info.alpha &= among && !over_channels;
    if (info.layout == LAYOUT_SCALAR || question->kind == TALLY_PLACE || statistic == STATISTIC_COUNT)
        info.picture = NULL;
    bool same_units = statistic == STATISTIC_SUM || statistic == STATISTIC_STD || statistic == STATISTIC_NORM;
    if (!among)
        array_set_units(&info, same_units ? attributes_text(axes.attributes, "units") : "", arena);
    return info;
}

/* The question has what the keys say, and `reduced` the axes. */
static Reduce *set_action(StepBuilder *builder, Question question, const bool *reduced, Series series)
{
    const Operand *input = &builder->operands[0];
    const ArrayInfo *info = input->info;
    bool sorts = is_quantile(&question);
    const Action *action = sorts ? &QUANTILE_ACTION : series.length ? &SERIES_ACTION : &TALLY_ACTION;
    Reduce *reduce = builder_set_action(builder, action, sizeof *reduce);
    if (!reduce)
        return NULL;
    memcpy(reduce->reduced, reduced, sizeof reduce->reduced);
    reduce->series = series;
    reduce->channels = info->channels - (info->alpha && reduced[AXIS_CHANNELS]);
    const int64_t lengths[] = {[AXIS_FRAMES] = series.length ? series.length : info->frames,
                               [AXIS_ROWS] = info->rows,
                               [AXIS_COLUMNS] = info->columns,
                               [AXIS_CHANNELS] = reduce->channels};
    question.kind = choose_kind(&question, input->type);
    question.count = 1;
    for (int axis = AXIS_CHANNELS; axis >= AXIS_FRAMES; axis--) {
        question.index_steps[axis] = reduced[axis] && question.kind == TALLY_PLACE ? question.count : 0;
        question.count *= reduced[axis] ? lengths[axis] : 1;
    }
    reduce->question = question;
    builder->task.streams = !sorts;
    builder->task.work = (Work){(double)array_bytes(info), "B"};
    if (question.count == 0 && (question.kind == TALLY_EXTREME || question.kind == TALLY_PLACE)) {
        section_refuse(builder->section, NULL, "[%s] asks for the %s of no values: its input is %s",
                       builder->section->name, STATISTICS[question.statistic], array_shape_label(info).text);
        return NULL;
    }
    return reduce;
}

bool reduce_prepare_all(StepBuilder *builder, const char *statistic, Type type)
{
    static const bool ALL[MAX_DIMENSIONS] = {true, true, true, true};
    assert(builder->operand_count == 1 && type_is_float(type));
    const Reduce *reduce =
        set_action(builder, (Question){.statistic = CHOICE(STATISTICS, statistic)}, ALL, (Series){0});
    if (!reduce)
        return false;
    ArrayInfo result = shape_result(&reduce->question, builder->operands[0].info, &(Over){.all = true}, builder->arena);
    return builder_set_result(builder, &result, type);
}

static bool read_over(const Section *section, const Axes *axes, Over *over)
{
    const Entry *entry = section_entry(section, "over");
    *over = (Over){.all = !entry || text_same(entry->value, "all")};
    for (int i = 0; !over->all && i < entry->item_count; i++) {
        if (text_same(entry->items[i], "all"))
            return section_refuse(section, "over", "over in [%s] is all or a list of axes, and not both",
                                  section->name);
        Dimensions found = dimensions_find(section, "over", axes, entry->items[i]);
        if (found.count == 0)
            return false;
        for (int index = found.first; index < found.first + found.count; index++) {
            if (over->has[index])
                return section_refuse(section, "over", "over in [%s] names %.80s twice", section->name,
                                      found.count > 1 ? axes_name(axes, index).text : entry->items[i]);
            over->has[index] = true;
        }
    }
    return true;
}

static Question read_question(const StepBuilder *builder)
{
    const Section *section = builder->section;
    Question question = {.share = 0.5, .omits_nan = section_is(section, "nan", "omit")};
    const char *word = section_word(section, "statistic");
    if (!error_ok(builder->arena->error))
        return question;
    question.statistic = CHOICE(STATISTICS, word);
    if (is_spread(&question))
        question.ddof = builder_tolerance(builder, "ddof");
    else
        builder_warn_unused(builder, "ddof", "to std and var");
    if (question.statistic == STATISTIC_COUNT)
        builder_warn_unused(builder, "nan", "to statistics other than count, which always omits NaN");
    if (question.statistic != STATISTIC_PERCENTILE) {
        builder_warn_unused(builder, "percentile", "to statistic = percentile");
        return question;
    }
    question.share = section_number(section, "percentile") / 100;
    if (!section_entry(section, "percentile"))
        section_refuse(section, "statistic", "[%s] needs percentile, a number from 0 to 100", section->name);
    else if (!(question.share >= 0 && question.share <= 1))
        section_refuse(section, "percentile", "percentile in [%s] must be from 0 to 100", section->name);
    return question;
}

/* The number of places in the frame axes that are reduced, or in the others. */
static int64_t count_frames(const Axes *axes, const Over *over, bool reduced)
{
    int64_t count = 1;
    for (int i = 0; i < axes_frame_count(axes); i++)
        count *= (over->all || over->has[i]) == reduced ? axes->list[i].length : 1;
    return count;
}

/*
 * Zeros if the input is better folded: where ranks would share a result, frames are too small to be tiles, or several
 * chunks should be decoded at once. The bits are the same.
 */
static Series find_series(const Question *question, const Operand *input, const Axes *axes, const Over *over)
{
    const ArrayInfo *info = input->info;
    if (is_quantile(question) || is_over(over, axes, AXIS_ROWS) || band_compressed_source(input->band) ||
        info->frames == 0 || array_bytes(info) / info->frames < LEAST_SERIES_FRAME_BYTES)
        return (Series){0};
    Series series = {1, 1};
    for (int i = 0; i < axes_frame_count(axes); i++) {
        int64_t length = axes->list[i].length;
        if (over->has[i] && length > 1 && series.spacing > 1)
            return (Series){0};
        if (over->has[i])
            series.length *= length;
        else if (series.length > 1)
            series.spacing *= length;
    }
    return series;
}

/*
 * The kernels reduce all frames or none, so some of the frame axes become part of the rows: those that share the fate
 * of the rows. The values of each result keep their order.
 */
static bool fold_frames(StepBuilder *builder, const Axes *axes, const Over *over)
{
    bool over_rows = is_over(over, axes, AXIS_ROWS);
    int frames = axes_frame_count(axes), order[MAX_AXES], count = 0;
    for (int pass = 0; pass < 2; pass++)
        for (int i = 0; i < frames; i++)
            if ((over->has[i] == over_rows) == pass)
                order[count++] = i;
    for (; count < axes->count; count++)
        order[count] = count;
    Rearrangement rearrangement = rearrangement_of(axes);
    rearrangement_permute(&rearrangement, order);
    ArrayInfo folded = *builder->operands[0].info;
    folded.axes = NULL;
    folded.frames = count_frames(axes, over, !over_rows);
    folded.rows *= count_frames(axes, over, over_rows);
    return builder_rearrange_operand(builder, &builder->operands[0], &rearrangement, &folded);
}

/* The reduction is an inner task, whose rows hold the frames that are kept. The step's own task parts them again. */
static bool reduce_and_unfold(StepBuilder *builder, Question question, const bool *reduced, const ArrayInfo *result)
{
    StepBuilder inner = builder_inner(builder);
    builder_add_band(&inner, builder->operands[0].band);
    ArrayInfo folded = *result;
    folded.axes = NULL;
    folded.layout = layout_with(false, layout_has_channels(result->layout));
    folded.rows *= folded.frames;
    folded.frames = 1;
    if (!set_action(&inner, question, reduced, (Series){0}) || !builder_set_result(&inner, &folded, result->type))
        return false;
    builder->task.work = inner.task.work;
    builder->operand_count = 0;
    Axes axes = array_axes(&folded);
    Rearrangement same = rearrangement_of(&axes);
    return builder_add_band(builder, inner.add_inner(&inner)) && builder_rearrange(builder, &same, result);
}

static bool prepare(StepBuilder *builder)
{
    const Operand *input = builder_operand(builder, "input");
    Question question = read_question(builder);
    if (!input || !error_ok(builder->arena->error))
        return false;
    const Axes axes = array_axes(input->info);
    Over over;
    if (!read_over(builder->section, &axes, &over))
        return false;
    question.kind = choose_kind(&question, input->type);
    ArrayInfo result = shape_result(&question, input->info, &over, builder->arena);
    Type type = natural_type(&question, input->type);
    result.type = type_is_float(type) ? builder_work_type(builder, type) : type;

    bool reduced[MAX_DIMENSIONS];
    for (int axis = AXIS_FRAMES; axis <= AXIS_CHANNELS; axis++)
        reduced[axis] = is_over(&over, &axes, axis);
    if (axes_frame_count(&axes) > 1)
        reduced[AXIS_FRAMES] = count_frames(&axes, &over, true) != 1;
    bool keeps_some = reduced[AXIS_FRAMES] && count_frames(&axes, &over, false) != 1;
    Series series = keeps_some ? find_series(&question, input, &axes, &over) : (Series){0};
    if (keeps_some && !series.length) {
        if (!fold_frames(builder, &axes, &over))
            return false;
        if (!reduced[AXIS_ROWS])
            return reduce_and_unfold(builder, question, reduced, &result);
        reduced[AXIS_FRAMES] = false;
    }
    return set_action(builder, question, reduced, series) && builder_set_result(builder, &result, result.type);
}

static const Key KEYS[] = {
    KEY_INPUT,
    {"statistic", "sum mean min max std var norm median percentile argmin argmax count", NULL, "what to work out",
     true},
    {"over", "AXIS, ...", "all", "all, or some of frames, rows, columns, channels and names of dimensions", false},
    {"nan", "propagate omit", "propagate", "whether a NaN gives NaN, or is left out", false},
    {"percentile", "X", NULL, "from 0 to 100, for statistic = percentile", false},
    {"ddof", "X", "0", "std and var divide by the count less this", false},
    {0},
};

const Op OP_REDUCE = {
    .syntax = {"reduce", KEYS, NULL},
    .summary = "a sum, mean, median or other statistic over some axes",
    .example = "[frames]\nop = generate\nframes = 9\nrows = 100\ncolumns = 150\npattern = normal\n\n"
               "[typical]\nop = reduce\ninput = frames\nstatistic = median\nover = frames\noutput = typical.h5\n",
    .prepare = prepare,
};
