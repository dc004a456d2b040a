/* The keys of `reduce`, and the shape and type of its result. */
#include "ops/reduce/reduce.h"

#include "ops/reduce/state.h"

static const char *const STATISTICS[] = {
    [STATISTIC_SUM] = "sum",       [STATISTIC_MEAN] = "mean",     [STATISTIC_MIN] = "min",
    [STATISTIC_MAX] = "max",       [STATISTIC_STD] = "std",       [STATISTIC_VAR] = "var",
    [STATISTIC_NORM] = "norm",     [STATISTIC_MEDIAN] = "median", [STATISTIC_PERCENTILE] = "percentile",
    [STATISTIC_ARGMIN] = "argmin", [STATISTIC_ARGMAX] = "argmax", [STATISTIC_COUNT] = "count",
};

static const char *const AXES[] = {
    [AXIS_FRAMES] = "frames", [AXIS_ROWS] = "rows", [AXIS_COLUMNS] = "columns", [AXIS_CHANNELS] = "channels"};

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

static ArrayInfo shape_result(const Reduce *reduce, const ArrayInfo *input, bool all)
{
    const bool *reduced = reduce->reduced;
    ArrayInfo info = *input;
    info.frames = reduced[AXIS_FRAMES] ? 1 : info.frames;
    info.rows = reduced[AXIS_ROWS] ? 1 : info.rows;
    info.columns = reduced[AXIS_COLUMNS] ? 1 : info.columns;
    info.channels = reduced[AXIS_CHANNELS] ? 1 : info.channels;
    if (all || !layout_has_columns(input->layout))
        info.layout = LAYOUT_SCALAR;
    else
        info.layout = layout_with(layout_has_frames(input->layout) && !reduced[AXIS_FRAMES],
                                  layout_has_channels(input->layout) && !reduced[AXIS_CHANNELS]);
    /* Only a value among the others is still an opacity, or a colour of the same picture. */
    Statistic statistic = reduce->question.statistic;
    bool among =
        reduce->question.kind == TALLY_EXTREME || statistic == STATISTIC_MEAN || is_quantile(&reduce->question);
    info.alpha &= among && !reduced[AXIS_CHANNELS];
    if (info.layout == LAYOUT_SCALAR || reduce->question.kind == TALLY_PLACE || statistic == STATISTIC_COUNT)
        info.picture = NULL;
    return info;
}

/* The question has what the keys say, and `reduced` the axes. */
static Reduce *set_action(StepBuilder *builder, Question question, const bool *reduced)
{
    const Operand *input = &builder->operands[0];
    const ArrayInfo *info = input->info;
    bool sorts = is_quantile(&question);
    Reduce *reduce = builder_set_action(builder, sorts ? &QUANTILE_ACTION : &TALLY_ACTION, sizeof *reduce);
    if (!reduce)
        return NULL;
    memcpy(reduce->reduced, reduced, sizeof reduce->reduced);
    reduce->channels = info->channels - (info->alpha && reduced[AXIS_CHANNELS]);
    const int64_t lengths[] = {[AXIS_FRAMES] = info->frames,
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
    const Reduce *reduce = set_action(builder, (Question){.statistic = CHOICE(STATISTICS, statistic)}, ALL);
    if (!reduce)
        return false;
    ArrayInfo result = shape_result(reduce, builder->operands[0].info, true);
    return builder_set_result(builder, &result, type);
}

static bool read_axis(const Section *section, const ArrayInfo *info, const char *name, bool *reduced)
{
    Axis axes[MAX_DIMENSIONS];
    int count = layout_axes(info->layout, axes);
    Label has = {""};
    for (int i = 0; i < count; i++) {
        text_append(has.text, sizeof has.text, "%s%s", i == 0 ? "" : i + 1 < count ? ", " : " and ", AXES[axes[i]]);
        if (!text_same(name, AXES[axes[i]]))
            continue;
        if (reduced[axes[i]])
            return section_refuse(section, "over", "over in [%s] names %s twice", section->name, AXES[axes[i]]);
        return reduced[axes[i]] = true;
    }
    if (text_same(name, "all"))
        return section_refuse(section, "over", "over in [%s] is all or a list of axes, and not both", section->name);
    Guess guess = {.word = name};
    for (int i = 0; i < COUNT_OF(AXES); i++) {
        guess_consider(&guess, AXES[i]);
        if (text_same(name, AXES[i]))
            return section_refuse(section, "over", "[%s] cannot reduce over %s: its input is %s (%s), which has %s",
                                  section->name, AXES[i], array_shape_label(info).text, layout_name(info->layout),
                                  count > 0 ? has.text : "no axes");
    }
    return section_refuse(section, "over",
                          "over in [%s] takes all, or a list of frames, rows, columns and channels, not '%.80s'%s",
                          section->name, name, guess_hint(&guess).text);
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

static bool prepare(StepBuilder *builder)
{
    const Section *section = builder->section;
    const Operand *input = builder_operand(builder, "input");
    Question question = read_question(builder);
    if (!input || !error_ok(builder->arena->error))
        return false;
    const Entry *over = section_entry(section, "over");
    bool all = !over || text_same(over->value, "all"), reduced[MAX_DIMENSIONS] = {all, all, all, all};
    for (int i = 0; !all && i < over->item_count; i++)
        if (!read_axis(section, input->info, over->items[i], reduced))
            return false;
    const Reduce *reduce = set_action(builder, question, reduced);
    if (!reduce)
        return false;
    ArrayInfo result = shape_result(reduce, input->info, all);
    Type type = natural_type(&reduce->question, input->type);
    return builder_set_result(builder, &result, type_is_float(type) ? builder_work_type(builder, type) : type);
}

static const Key KEYS[] = {
    KEY_INPUT,
    {"statistic", "sum mean min max std var norm median percentile argmin argmax count", NULL, "what to work out",
     true},
    {"over", "AXIS, ...", "all", "all, or some of frames, rows, columns and channels", false},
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
