#include "ops/eval/tiles.h"

#include "engine/broadcast.h"

#include <float.h>

/* The cells of the result at which an array is read. */
static Rect with_neighbours(const Stage *stage, int array, Rect output)
{
    const Eval *eval = stage->state;
    const ArrayInfo *info = &stage->result->info;
    const int64_t lengths[] = {info->frames, info->rows, info->columns};
    int64_t *firsts[] = {&output.frame, &output.row, &output.column};
    int64_t *counts[] = {&output.frames, &output.rows, &output.columns};
    for (int d = 0; d < DIRECTIONS; d++) {
        int64_t first = *firsts[d] - eval->radii[array][d], end = *firsts[d] + *counts[d] + eval->radii[array][d];
        boundary_limit(eval->formula.edges.boundaries[d], lengths[d], &first, &end);
        *firsts[d] = first;
        *counts[d] = end - first;
    }
    return output;
}

static void reach(const Stage *stage, Rect output, Rect *inputs)
{
    for (int i = 0; i < stage->input_count; i++)
        inputs[i] = broadcast_rect(&stage->inputs[i]->info, &stage->result->info, with_neighbours(stage, i, output));
}

static int64_t instruction_bytes(const Stage *stage)
{
    return ((const Eval *)stage->state)->formula.instruction_count * (int64_t)sizeof(Instruction);
}

static void copy_instructions(const Stage *stage, Context *context, void *to)
{
    (void)context;
    memcpy(to, ((const Eval *)stage->state)->formula.instructions, instruction_bytes(stage));
}

static Evaluation describe(const Stage *stage, const TileWork *work)
{
    const Eval *eval = stage->state;
    const ArrayInfo *result = &stage->result->info;
    Evaluation evaluation = {.formula = eval->formula,
                             .lengths = {result->frames, result->rows, result->columns},
                             .iteration = stage->iteration ? *stage->iteration : 0,
                             .alpha_from = eval->alpha_from,
                             .output = work->output};
    evaluation.formula.instructions = work->constants;
    for (int i = 0; i < stage->input_count; i++) {
        const ArrayInfo *info = &stage->inputs[i]->info;
        View under = view_part(&work->inputs[i], broadcast_rect(info, result, work->output.rect));
        evaluation.arrays[i] = broadcast_view(info, result, &under);
        Rect read = with_neighbours(stage, i, work->output.rect);
        const int64_t counts[] = {read.frames, read.rows, read.columns};
        for (int d = 0; d < DIRECTIONS; d++)
            if (eval->formula.edges.boundaries[d] == BOUNDARY_WRAP && counts[d] < evaluation.lengths[d])
                evaluation.runs_past[d] |= 1U << i;
    }
    return evaluation;
}

static void compute(const Stage *stage, const TileWork *work)
{
    Evaluation evaluation = describe(stage, work);
    DEVICE_CALL(work->device, evaluate, &evaluation);
}

static double operate(Operation operation, double a, double b, double c)
{
#define CASE(name, arity, value)                                                                                       \
    case OPERATION_##name:                                                                                             \
        return value;
    switch (operation) {
        EACH_OPERATION(CASE)
    }
#undef CASE
    return NAN;
}

/* One element of the first row, with the value of instruction `nudged` moved by `units` in the last place. */
static double value_at(const Evaluation *evaluation, int64_t column, int channel, int nudged, int units)
{
    Type type = evaluation->output.type;
    double slots[MAX_SLOTS] = {0};
    for (int n = 0; n < evaluation->formula.instruction_count; n++) {
        const Instruction *instruction = &evaluation->formula.instructions[n];
        double values[3];
        for (int i = 0; i < 3; i++) {
            Term term = instruction->terms[i];
            values[i] = term.kind == TERM_SLOT
                            ? slots[term.index]
                            : real_round(type, evaluation_term(evaluation, term, 0, 0, column, channel));
        }
        double value = operate(instruction->operation, values[0], values[1], values[2]);
        if (n == nudged && isfinite(value))
            value += units * (type == TYPE_FLOAT32 ? fabs(value) * FLT_EPSILON + FLT_TRUE_MIN
                                                   : fabs(value) * DBL_EPSILON + DBL_TRUE_MIN);
        slots[instruction->slot] = real_round(type, value);
    }
    return slots[0];
}

/* Back ends differ in the last bits of the approximate operations. This is how far that can move an element. */
static double leeway(const Evaluation *evaluation, int64_t column, int channel, double value)
{
    enum { MOST_UNITS = 8 };
    double sum = 0, epsilon = evaluation->output.type == TYPE_FLOAT32 ? FLT_EPSILON : DBL_EPSILON;
    for (int n = 0; n < evaluation->formula.instruction_count; n++) {
        if (!operation_is_approximate(evaluation->formula.instructions[n].operation))
            continue;
        for (int units = -MOST_UNITS; units <= MOST_UNITS; units += 2 * MOST_UNITS) {
            double moved = value_at(evaluation, column, channel, n, units);
            sum += moved == value || (isnan(moved) && isnan(value)) ? 0 : fabs(moved - value);
        }
    }
    return sum > 0 ? sum + MOST_UNITS * fabs(value) * epsilon : sum;
}

static void reference(const Stage *stage, const TileWork *work)
{
    const View *want = &work->output;
    Evaluation evaluation = describe(stage, work);
    for (int64_t i = 0; i < view_samples(want); i++) {
        int64_t column = i / want->channels;
        int channel = (int)(i % want->channels), copied = evaluation_copies(&evaluation, 0, 0, column, channel);
        double value = copied >= 0 ? broadcast_at(&evaluation.arrays[copied], 0, 0, column, channel)
                                   : value_at(&evaluation, column, channel, -1, 0);
        double off = fabs(element_load(want->data, want->type, i) - value),
               allowed = copied >= 0 || off == 0 ? 0 : leeway(&evaluation, column, channel, value);
        if (allowed == 0 || (isfinite(allowed) && !(off <= allowed)))
            element_store(want->data, want->type, i, value);
    }
}

static const Formula *formula(const Stage *stage)
{
    const Eval *eval = stage->state;
    return eval->alpha_from < 0 ? &eval->formula : NULL;
}

const TileOp EVAL_TILES = {.interprets = true,
                           .reach = reach,
                           .compute = compute,
                           .reference = reference,
                           .constant_bytes = instruction_bytes,
                           .make_constants = copy_instructions,
                           .formula = formula};
