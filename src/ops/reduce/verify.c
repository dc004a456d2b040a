/*
 * Each rank takes a few stretches of its result, fetches their values anew, and goes through them one by one in long
 * double. A median or percentile is checked by counting the values on either side of it.
 */
#include "engine/gather.h"
#include "ops/reduce/state.h"

#include <float.h>
#include <inttypes.h>
#include <stdlib.h>

#define MOST_FETCHED_BYTES (4 * MIB)
enum { SAMPLES = 3, SAMPLED_PIXELS = 1024 };

/* What has been seen of one element's values. */
typedef struct Witness {
    long double sum, lost; /* of the values or their squares, and what rounding took from that */
    long double magnitude, mean, drift;
    double got;
    double best, index; /* of an extreme */
    double before, after;
    int64_t valid, below, equal; /* values other than NaN, and those less than and equal to `got` */
    bool has_nan, has_infinity;
} Witness;

static void add_term(Witness *witness, long double term)
{
    long double sum = witness->sum + term;
    if (isfinite(sum))
        witness->lost += fabsl(witness->sum) >= fabsl(term) ? witness->sum - sum + term : term - sum + witness->sum;
    witness->sum = sum;
    witness->magnitude += fabsl(term);
}

static void see_beside_answer(Witness *witness, double value)
{
    witness->below += value < witness->got;
    witness->equal += value == witness->got;
    witness->has_infinity |= isinf(value) != 0;
    if (value < witness->got && value > witness->before)
        witness->before = value;
    if (value > witness->got && value < witness->after)
        witness->after = value;
}

static void see(const Question *question, Witness *witness, double value, int64_t index, int pass)
{
    if (isnan(value)) {
        if (!witness->has_nan && !question->omits_nan)
            witness->index = (double)index;
        witness->has_nan = true;
        return;
    }
    witness->valid++;
    if (is_quantile(question)) {
        see_beside_answer(witness, value);
    } else if (question->kind == TALLY_EXTREME || question->kind == TALLY_PLACE) {
        bool better = witness->valid == 1 || (seeks_least(question) ? value < witness->best : value > witness->best);
        if (better && (question->omits_nan || !witness->has_nan)) {
            witness->best = value;
            witness->index = (double)index;
        }
    } else if (pass > 0) {
        witness->drift += value - witness->mean;
        add_term(witness, (value - witness->mean) * (value - witness->mean));
    } else {
        add_term(witness, question->statistic == STATISTIC_NORM ? (long double)value * value : value);
    }
}

/* The value at this place in the order, if it is the answer or lies next to it. Otherwise NaN. */
static double sorted_value(const Witness *witness, int64_t place)
{
    if (place < witness->below)
        return place == witness->below - 1 ? witness->before : NAN;
    if (place < witness->below + witness->equal)
        return witness->got;
    return place == witness->below + witness->equal ? witness->after : NAN;
}

static double expected_spread(const Question *question, const Witness *witness)
{
    long double count = (long double)witness->valid;
    long double squares = witness->sum + witness->lost - witness->drift * witness->drift / count;
    if (count <= question->ddof)
        return squares > 0 && !question->omits_nan ? INFINITY : NAN;
    long double variance = (squares < 0 ? 0 : squares) / (count - question->ddof);
    return (double)(question->statistic == STATISTIC_STD ? sqrtl(variance) : variance);
}

/* Also sets how far float64 arithmetic may be from it. */
static double expected(const Question *question, const Witness *witness, double *leeway)
{
    const double SUM_ERROR = 64 * DBL_EPSILON, SPREAD_ERROR = 1024 * DBL_EPSILON, UNDERFLOW = 0x1p-510;
    Statistic statistic = question->statistic;
    long double sum = witness->sum + witness->lost, count = (long double)witness->valid;
    *leeway = 0;
    if (statistic == STATISTIC_COUNT)
        return (double)witness->valid;
    if (statistic == STATISTIC_ARGMIN || statistic == STATISTIC_ARGMAX)
        return witness->index;
    if (witness->has_nan && !question->omits_nan)
        return NAN;
    if (statistic == STATISTIC_MIN || statistic == STATISTIC_MAX)
        return witness->best;
    if (is_quantile(question)) {
        int64_t place = quantile_place(question, witness->valid);
        return quantile_between(question, witness->valid, sorted_value(witness, place),
                                sorted_value(witness, place + 1));
    }
    if (statistic == STATISTIC_SUM || statistic == STATISTIC_MEAN) {
        long double divisor = statistic == STATISTIC_MEAN ? count : 1;
        *leeway = (double)(SUM_ERROR * witness->magnitude / divisor);
        return (double)(sum / divisor);
    }
    double want = is_spread(question) ? expected_spread(question, witness) : (double)sqrtl(sum);
    *leeway = (is_spread(question) ? SPREAD_ERROR : SUM_ERROR) * want + UNDERFLOW;
    return want;
}

static void judge(const Task *task, const Witness *witness, int64_t index)
{
    const Question *question = &((const Reduce *)task->state)->question;
    const ArrayInfo *info = &task->result->info;
    double leeway, exact = expected(question, witness, &leeway), got = witness->got;
    double want = real_round(info->type, exact);
    bool near = isfinite(leeway) && got >= real_round(info->type, exact - leeway) &&
                got <= real_round(info->type, exact + leeway);
    /* Long double does not overflow where float64 does, and NumPy's interpolation beside an infinity may give NaN. */
    bool overflows = !isfinite(got) && (witness->magnitude > DBL_MAX / 4 || fabsl(witness->mean) > DBL_MAX / 4);
    bool beside_infinity = !isfinite(got) && witness->has_infinity;
    bool has_place = is_quantile(question) && (question->omits_nan || !witness->has_nan) && witness->valid > 0;
    if (got == want || (isnan(got) && isnan(want) && !has_place) || near || overflows || beside_infinity)
        return;
    if (has_place)
        error_set(task->context->error, STATUS_DIFFERENT,
                  "verify found %.17g at %s, which is not right with %" PRId64 " of the %" PRId64 " values below it",
                  got, array_index_label(info, index).text, witness->below, witness->valid);
    else
        task_report_wrong(task, info, index, got, want);
}

static int64_t sampled_pixels(const Task *task)
{
    int64_t bytes = ((const Reduce *)task->state)->verified_bytes;
    return clamp(bytes / (task->result->info.channels * (int64_t)sizeof(Witness)), 1, SAMPLED_PIXELS);
}

/* The frames of a series lie apart, so they are taken one at a time. */
static Grid fit_grid(const Task *task, Rect rect, int64_t pixels)
{
    Grid grid = grid_fit(rect, pixels);
    grid.frames = ((const Reduce *)task->state)->series.length ? 1 : grid.frames;
    return grid;
}

static Grid fetch_grid(const Task *task, Rect domain)
{
    return fit_grid(task, domain,
                    ((const Reduce *)task->state)->verified_bytes / array_pixel_bytes(&task->inputs[0]->info));
}

void reduce_reserve_verify(Task *task, int64_t limit)
{
    Reduce *reduce = task->state;
    reduce->verified_bytes = clamp(limit, MAX_CHANNELS * (int64_t)sizeof(Witness), MOST_FETCHED_BYTES);
    if (task->context->verify)
        task->host_bytes = greatest(task->host_bytes, 2 * reduce->verified_bytes);
}

/* The first, the middle and the last stretch, where those differ. */
static Rect sample_at(const Task *task, int rank, int index)
{
    Rect band = band_owned(task->result, rank);
    Grid grid = fit_grid(task, band, sampled_pixels(task));
    int64_t count = grid_count(grid, band);
    if (index >= count)
        return (Rect){0};
    return grid_piece(grid, band, count < SAMPLES ? index : (count - 1) * index / (SAMPLES - 1));
}

static void see_piece(const Task *task, const View *values, Rect sample, Witness *witnesses, int pass)
{
    const Reduce *reduce = task->state;
    const bool *reduced = reduce->reduced;
    const int64_t *steps = reduce->question.index_steps;
    Rect rect = values->rect;
    for (int64_t line = 0; line < rect.frames * rect.rows; line++) {
        int64_t frame = rect.frame + line / rect.rows, row = rect.row + line % rect.rows;
        const char *from = view_row(values, line / rect.rows, line % rect.rows);
        int64_t of_line = (reduced[AXIS_FRAMES] ? 0 : frame - sample.frame) * sample.rows +
                          (reduced[AXIS_ROWS] ? 0 : row - sample.row);
        for (int64_t column = rect.column; column < rect.column + rect.columns; column++) {
            int64_t pixel = of_line * sample.columns + (reduced[AXIS_COLUMNS] ? 0 : column - sample.column);
            int64_t index = frame * steps[AXIS_FRAMES] + row * steps[AXIS_ROWS] + column * steps[AXIS_COLUMNS];
            for (int k = 0; k < reduce->channels; k++)
                see(&reduce->question, &witnesses[reduced[AXIS_CHANNELS] ? pixel : pixel * reduce->channels + k],
                    element_load(from, values->type, (column - rect.column) * values->channels + k),
                    index + k * steps[AXIS_CHANNELS], pass);
        }
    }
}

static void see_sample(const Task *task, int index, void *memory, Witness *witnesses, int pass)
{
    Context *context = task->context;
    const Band *input = task->inputs[0];
    Series series = ((const Reduce *)task->state)->series;
    int me = context->team->rank;
    for (int64_t piece = 0;; piece++) {
        bool any = false;
        for (int rank = 0; rank < task->ranks; rank++) {
            Rect sample = sample_at(task, rank, index), domain = reduce_domain(task, sample);
            Grid grid = fetch_grid(task, domain);
            context->wants[rank] = piece < grid_count(grid, domain) ? grid_piece(grid, domain, piece) : (Rect){0};
            if (series.length)
                context->wants[rank] = series_in_input(series, sample.frame, context->wants[rank]);
            any |= !rect_is_empty(context->wants[rank]);
        }
        if (!any)
            return;
        View values = view_dense(memory, input->info.type, input->info.channels, context->wants[me]);
        band_gather(input, context, context->wants, &values);
        DEVICE_CALL(context->device, finish);
        if (series.length)
            values.rect = series_from_input(series, values.rect);
        if (error_ok(context->error))
            see_piece(task, &values, sample_at(task, me, index), witnesses, pass);
    }
}

static void check_sample(const Task *task, int index, void *memory, Witness *witnesses)
{
    Context *context = task->context;
    const ArrayInfo *info = &task->result->info;
    Rect sample = sample_at(task, context->team->rank, index);
    int64_t count = rect_pixels(sample) * info->channels;
    View got = view_dense(memory, info->type, info->channels, sample);
    if (count > 0)
        band_read(task->result, context, &got);
    DEVICE_CALL(context->device, finish);
    for (int64_t i = 0; i < count; i++)
        witnesses[i] = (Witness){.got = element_load(memory, info->type, i),
                                 .best = NAN,
                                 .index = NAN,
                                 .before = -INFINITY,
                                 .after = INFINITY};
    see_sample(task, index, memory, witnesses, 0);
    if (is_spread(&((const Reduce *)task->state)->question)) {
        for (Witness *witness = witnesses; witness < witnesses + count; witness++)
            *witness = (Witness){.got = witness->got, .mean = (witness->sum + witness->lost) / witness->valid};
        see_sample(task, index, memory, witnesses, 1);
    }
    /* What a failed rank sent means nothing. */
    if (!team_agree(context->team, context->error))
        return;
    for (int64_t i = 0; i < count; i++) {
        Rect pixel = grid_piece((Grid){1, 1, 1}, sample, i / info->channels);
        int64_t place = (pixel.frame * info->rows + pixel.row) * info->columns + pixel.column;
        judge(task, &witnesses[i], place * info->channels + i % info->channels);
    }
}

void reduce_verify(Task *task)
{
    Context *context = task->context;
    int64_t bytes = ((const Reduce *)task->state)->verified_bytes;
    void *memory = host_allocate(bytes, context->error);
    Witness *witnesses = host_allocate(bytes, context->error);
    for (int index = 0; index < SAMPLES && team_agree(context->team, context->error); index++)
        check_sample(task, index, memory, witnesses);
    free(witnesses);
    free(memory);
}
