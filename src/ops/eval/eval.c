#include "job/formula.h"
#include "ops/broadcast.h"
#include "ops/op.h"

#include <float.h>

_Static_assert((int)MAX_FORMULA_ARRAYS <= (int)MAX_INPUTS, "each array of a formula is an input of its task");

typedef struct Eval {
    Formula formula;
    int alpha_from;
} Eval;

static void reach(const Stage *stage, Rect output, Rect *inputs)
{
    for (int i = 0; i < stage->input_count; i++)
        inputs[i] = broadcast_rect(&stage->inputs[i]->info, &stage->result->info, output);
}

static int64_t program_bytes(const Stage *stage)
{
    return ((const Eval *)stage->state)->formula.instruction_count * (int64_t)sizeof(Instruction);
}

static void make_program(const Stage *stage, Context *context, void *program)
{
    (void)context;
    memcpy(program, ((const Eval *)stage->state)->formula.instructions, program_bytes(stage));
}

static Evaluation describe(const Stage *stage, const TileWork *work)
{
    const Eval *eval = stage->state;
    Evaluation evaluation = {.instructions = work->constants,
                             .instruction_count = eval->formula.instruction_count,
                             .slot_count = eval->formula.slot_count,
                             .alpha_from = eval->alpha_from,
                             .output = work->output};
    for (int i = 0; i < stage->input_count; i++)
        evaluation.arrays[i] = broadcast_view(&stage->inputs[i]->info, &stage->result->info, &work->inputs[i]);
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
    for (int n = 0; n < evaluation->instruction_count; n++) {
        const Instruction *instruction = &evaluation->instructions[n];
        double values[3];
        for (int i = 0; i < 3; i++) {
            Term term = instruction->terms[i];
            if (term.kind == TERM_NUMBER)
                values[i] = real_round(type, term.number);
            else if (term.kind == TERM_SLOT)
                values[i] = slots[term.index];
            else
                values[i] = broadcast_at(&evaluation->arrays[term.index], 0, 0, column, channel);
        }
        double value = operate(instruction->operation, values[0], values[1], values[2]);
        if (n == nudged && isfinite(value))
            value += units * (type == TYPE_FLOAT32 ? fabs(value) * FLT_EPSILON + FLT_TRUE_MIN
                                                   : fabs(value) * DBL_EPSILON + DBL_TRUE_MIN);
        slots[instruction->slot] = real_round(type, value);
    }
    return slots[0];
}

/* Back ends differ in the last bits of log and exp. This is how far that can move an element. */
static double leeway(const Evaluation *evaluation, int64_t column, int channel, double value)
{
    double sum = 0;
    for (int n = 0; n < evaluation->instruction_count; n++)
        if (evaluation->instructions[n].operation == OPERATION_LOG ||
            evaluation->instructions[n].operation == OPERATION_EXP)
            for (int units = -8; units <= 8; units += 16) {
                double moved = value_at(evaluation, column, channel, n, units);
                sum += moved == value || (isnan(moved) && isnan(value)) ? 0 : fabs(moved - value);
            }
    return sum > 0 ? sum + 8 * fabs(value) * (evaluation->output.type == TYPE_FLOAT32 ? FLT_EPSILON : DBL_EPSILON)
                   : sum;
}

static void reference(const Stage *stage, const TileWork *work)
{
    const Eval *eval = stage->state;
    const View *want = &work->output;
    Evaluation evaluation = describe(stage, work);
    for (int64_t i = 0; i < view_samples(want); i++) {
        int64_t column = i / want->channels;
        int channel = (int)(i % want->channels);
        bool alpha = eval->alpha_from >= 0 && channel == want->channels - 1;
        double value = alpha ? broadcast_at(&evaluation.arrays[eval->alpha_from], 0, 0, column, channel)
                             : value_at(&evaluation, column, channel, -1, 0);
        double off = fabs(element_load(want->data, want->type, i) - value),
               allowed = alpha || off == 0 ? 0 : leeway(&evaluation, column, channel, value);
        if (allowed == 0 || (isfinite(allowed) && !(off <= allowed)))
            element_store(want->data, want->type, i, value);
    }
}

static bool shape_result(const StepBuilder *builder, const Formula *formula, ArrayInfo *result)
{
    *result = (ArrayInfo){.frames = 1, .rows = 1, .columns = 1, .channels = 1};
    for (int i = 0; i < builder->operand_count; i++)
        result->layout = broadcast_layout(result->layout, builder->operands[i].info->layout);
    for (int i = 0; i < builder->operand_count; i++) {
        const ArrayInfo *info = builder->operands[i].info;
        if (!broadcast_widen(result, info))
            return section_refuse(
                builder->section, "formula",
                "formula in [%s] cannot broadcast %s (%s) with the arrays before it (%s)%s", builder->section->name,
                formula->names[i], array_shape_label(info).text, array_shape_label(result).text,
                info->layout == LAYOUT_IMAGE ? "; if it is a stack, copy it with layout = stack" : "");
        result->png = result->png ? result->png : info->png;
    }
    return true;
}

static bool prepare(StepBuilder *builder)
{
    static const TileOp TILES = {.reach = reach,
                                 .compute = compute,
                                 .reference = reference,
                                 .constant_bytes = program_bytes,
                                 .make_constants = make_program};
    const Section *section = builder->section;
    Eval *eval = builder_set_tile_op(builder, &TILES, sizeof *eval);
    if (!eval || !formula_parse(&eval->formula, section, "formula"))
        return false;
    if (eval->formula.name_count == 0)
        return section_refuse(section, "formula", "formula in [%s] names no earlier step, so it has no shape",
                              section->name);
    Type type = TYPE_FLOAT32;
    eval->alpha_from = -1;
    for (int i = 0; i < eval->formula.name_count; i++) {
        const Operand *operand = builder_add_operand(builder, "formula", eval->formula.names[i], (ReadOptions){0});
        if (!operand)
            return false;
        type = type_as_float(operand->type) == TYPE_FLOAT64 ? TYPE_FLOAT64 : type;
        if (operand->info->alpha && eval->alpha_from < 0)
            eval->alpha_from = i;
    }
    ArrayInfo result;
    if (!shape_result(builder, &eval->formula, &result))
        return false;
    result.alpha = eval->alpha_from >= 0;
    return builder_set_result(builder, &result, builder_work_type(builder, type));
}

static const Key KEYS[] = {
    {"formula", "TEXT", NULL,
     "earlier steps and numbers, with + - * /, comparisons, abs sqrt log exp min max clip where isnan", true},
    {0},
};

const Op OP_EVAL = {
    .syntax = {"eval", KEYS, NULL},
    .summary = "a formula, element by element",
    .example = "[x]\nop = generate\nrows = 200\ncolumns = 300\npattern = normal\n\n"
               "[leaky]\nop = eval\nformula = where(x > 0, x, x / 100)\noutput = leaky.h5\n",
    .prepare = prepare,
};
