/*
 * The guard of the split product: one pass over each factor, and a decision that all ranks share.
 *
 * Two float16 values hold a scaled float32 to 2^-23 of itself, or to 2^-25 if that is more. So values below 2^-2 may
 * add up to 2^-9 k to a scaled sum's error. That is harmless if there are none, or if the sum of magnitudes is at least
 * 2^14 k. The means of the exponents bound that sum from below, since no mean is below the geometric one.
 */
#include "ops/matmul/matmul.h"

#include <stdlib.h>

/* The worst of one factor's lines, leaving out those that are all zero. Exponents are the fields of float32. */
typedef struct Worst {
    int top_exponent, lowest_top_exponent;
    int span;        /* from a line's largest exponent down to its smallest */
    int64_t count;   /* of normal numbers */
    int64_t deficit; /* the sum, over those, of how far the exponent is below the line's largest */
} Worst;

static Worst worst_of(const LineSurvey *lines, int64_t count, int64_t k)
{
    Worst worst = {.lowest_top_exponent = UINT8_MAX, .count = k};
    for (const LineSurvey *line = lines; line < lines + count; line++) {
        if (line->largest == 0)
            continue;
        int top = (int)(line->largest >> 23);
        int64_t normal = (int64_t)(line->tally >> TALLY_SHIFT), sum = (int64_t)line->tally - (normal << TALLY_SHIFT);
        worst.top_exponent = (int)greatest(worst.top_exponent, top);
        worst.lowest_top_exponent = (int)least(worst.lowest_top_exponent, top);
        worst.span = (int)greatest(worst.span, top - (int)(-line->smallest_negated >> 23));
        worst.count = least(worst.count, normal);
        worst.deficit = greatest(worst.deficit, normal * top - sum);
    }
    return worst;
}

const char *matmul_guard_objection(const LineSurvey *a, int64_t m, const LineSurvey *b, int64_t n, int64_t k)
{
    Worst rows = worst_of(a, m, k), columns = worst_of(b, n, k);
    if (greatest(rows.top_exponent, columns.top_exponent) == UINT8_MAX)
        return "a factor holds NaN or Inf";
    if (rows.top_exponent + columns.top_exponent - 2 * FLOAT_BIAS + 2 + log2((double)k) >= FLOAT_BIAS)
        return "a sum could overflow";
    /* Each line's scale, and the product of two, must be a normal float32. */
    if (least(rows.lowest_top_exponent, columns.lowest_top_exponent) < 2 * SPLIT_TOP ||
        rows.lowest_top_exponent + columns.lowest_top_exponent <= FLOAT_BIAS + 2 * SPLIT_TOP)
        return "a whole row or column is close to underflow";
    if (greatest(rows.span, columns.span) <= SPLIT_TOP + 2)
        return NULL;
    double terms = (double)(rows.count + columns.count - k), deficit = (double)(rows.deficit + columns.deficit);
    return terms > 0 && log2(terms / (double)k) + SPLIT_TOP >= deficit / terms
               ? NULL
               : "the values within a row or column range too widely to be split";
}

static int64_t survey_bytes(const Matmul *matmul)
{
    return (matmul->m + matmul->n) * (int64_t)sizeof(LineSurvey);
}

static void locate(const void *op, int rank, Tile *tile)
{
    const Matmul *matmul = ((const Task *)op)->state;
    tile->inputs[0] = tile->output = strips_at(&matmul->survey_strips[matmul->surveying], rank, tile->index);
}

static void compute(void *op, const Tile *tile, const View *inputs, const View *output)
{
    (void)tile, (void)output;
    const Task *task = op;
    const Matmul *matmul = task->state;
    bool left = matmul->surveying == INPUT_A;
    Survey survey = {inputs[0], matmul->transposed[matmul->surveying] == left, matmul_surveys(task, matmul->surveying)};
    DEVICE_CALL(task->context->device, survey, &survey);
}

static const Sweep *set_up_survey(Task *task, int input)
{
    Matmul *matmul = task->state;
    matmul->surveying = input;
    Sweep *sweep = task_sweep(task, strips_count(&matmul->survey_strips[input]), locate, compute);
    sweep->inputs[0] = task->inputs[input];
    sweep->input_count = 1;
    sweep->output = NULL;
    return sweep;
}

int64_t matmul_guard_fit(Task *task, int64_t limit)
{
    Matmul *matmul = task->state;
    for (int input = INPUT_A; input <= INPUT_B; input++) {
        Rect whole = array_rect(&task->inputs[input]->info);
        matmul->survey_strips[input] =
            strips_fit(whole, task->inputs[input]->split, task_tile_pixels(task, limit, sizeof(float)));
        task_reserve(task, set_up_survey(task, input), 1);
    }
    task->host_bytes = survey_bytes(matmul);
    return round_up(survey_bytes(matmul), 256);
}

void matmul_guard_begin(Task *task)
{
    Matmul *matmul = task->state;
    matmul->taken = NULL;
    DEVICE_CALL(task->context->device, fill, task->scratch.data, 0, survey_bytes(matmul));
    set_up_survey(task, INPUT_A);
    task_start_sweep(task);
}

static void merge_ranks(const Team *team, LineSurvey *lines, int64_t count)
{
    enum { BATCH = 2048 };
    for (LineSurvey *line = lines; line < lines + count; line += BATCH) {
        int64_t maxima[BATCH][2], tallies[BATCH], length = least(BATCH, lines + count - line);
        for (int64_t i = 0; i < length; i++) {
            maxima[i][0] = line[i].largest;
            maxima[i][1] = line[i].smallest_negated;
            tallies[i] = (int64_t)line[i].tally;
        }
        team_reduce(team, REDUCE_MAX, maxima[0], 2 * length);
        team_reduce(team, REDUCE_SUM, tallies, length);
        for (int64_t i = 0; i < length; i++)
            line[i] = (LineSurvey){(uint32_t)maxima[i][0], (uint32_t)maxima[i][1], (uint64_t)tallies[i]};
    }
}

static void decide(Task *task)
{
    Matmul *matmul = task->state;
    Context *context = task->context;
    DEVICE_CALL(context->device, finish);
    double start = clock_now();
    LineSurvey *lines = host_allocate(survey_bytes(matmul), context->error);
    task_download(task, lines, task->scratch.data, survey_bytes(matmul));
    const char *objection = NULL;
    if (team_agree(context->team, context->error)) {
        if (task->ranks > 1) {
            merge_ranks(context->team, lines, matmul->m + matmul->n);
            task_upload(task, task->scratch.data, lines, survey_bytes(matmul));
        }
        objection = matmul_guard_objection(lines, matmul->m, lines + matmul->m, matmul->n, matmul->k);
    }
    free(lines);
    matmul->taken = objection ? &matmul->fallback : &matmul->route;
    matmul_tell(task, matmul->taken->method, objection ? objection : "the values are safe to split");
    context_charge(context, PHASE_COMPUTE, start);
}

bool matmul_guard_advance(Task *task)
{
    const Matmul *matmul = task->state;
    if (sweep_advance(&task->sweep, task->context))
        return true;
    if (matmul->surveying == INPUT_B) {
        decide(task);
        return false;
    }
    set_up_survey(task, INPUT_B);
    task_start_sweep(task);
    return true;
}
