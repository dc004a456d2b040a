/* eval: a formula's arrays, its type, its shape and its neighbours. */
/* NOLINTBEGIN(misc-no-recursion): statistics nest, and their number is limited. */
#include "ops/eval/eval.h"

#include "engine/broadcast.h"
#include "job/formula.h"
#include "job/ini.h"
#include "ops/align.h"
#include "ops/eval/tiles.h"
#include "ops/reduce/reduce.h"

#include <stdlib.h>

_Static_assert((int)MAX_FORMULA_ARRAYS <= (int)MAX_INPUTS, "each array of a formula is an input of its task");

/* What a formula shares with those in its statistics. */
typedef struct Setting {
    const char *key;
    Type type;
    Edges edges;
    int boundary_count;
    bool has_neighbours;
    Band **bands; /* of the steps that they name, in the order of their arrays */
    int band_count, bands_used;
} Setting;

static bool find_arrays(StepBuilder *builder, Setting *setting, const ParsedFormula *formula)
{
    const Section *section = builder->section;
    if (formula->uses_iteration && !builder->iteration)
        return section_refuse(section, setting->key, "%s in [%s] uses iteration(), and stands in no [repeat] loop",
                              setting->key, section->name);
    if (formula->array_count == 0 && !formula->uses_iteration)
        return section_refuse(section, setting->key, "%s in [%s]%s names no earlier step, so it %s", setting->key,
                              section->name, setting->band_count ? " has a statistic that" : "",
                              section->is_loop ? "never changes" : "has no shape");
    setting->has_neighbours |= formula->first_shifted >= 0;
    for (const FormulaArray *array = formula->arrays; array < formula->arrays + formula->array_count; array++) {
        if (array->argument) {
            if (!find_arrays(builder, setting, array->argument))
                return false;
            continue;
        }
        Band *band = builder->find(builder, setting->key, array->name, (ReadOptions){0});
        setting->bands = arena_grow(builder->arena, (void *)setting->bands, setting->band_count, sizeof(Band *));
        if (!band || !setting->bands)
            return false;
        setting->bands[setting->band_count++] = band;
        if (type_as_float(band->info.type) == TYPE_FLOAT64)
            setting->type = TYPE_FLOAT64;
    }
    return true;
}

static void read_edges(const StepBuilder *builder, Setting *setting)
{
    Edges *edges = &setting->edges;
    if (!section_key(builder->section, "boundary"))
        return;
    setting->boundary_count = builder_boundaries(builder, edges->boundaries);
    edges->fill = section_number(builder->section, "fill");
    bool fills = false;
    for (int d = 0; d < DIRECTIONS; d++)
        fills |= edges->boundaries[d] == BOUNDARY_CONSTANT;
    if (!setting->has_neighbours)
        builder_warn_unused(builder, "boundary", "to neighbours, such as u[-1, 0]");
    if (!fills)
        builder_warn_unused(builder, "fill", "to boundary = constant");
}

static bool shape_result(StepBuilder *builder, const Setting *setting, const ParsedFormula *formula, ArrayInfo *result)
{
    const char *names[MAX_FORMULA_ARRAYS] = {0};
    for (int i = 0; i < formula->array_count; i++)
        names[i] = formula->arrays[i].name;
    if (!align_operands(builder, setting->key, names))
        return false;
    *result = (ArrayInfo){.frames = 1, .rows = 1, .columns = 1, .channels = 1};
    for (int i = 0; i < builder->operand_count; i++)
        result->layout = broadcast_layout(result->layout, builder->operands[i].info->layout);
    for (int i = 0; i < builder->operand_count; i++) {
        const ArrayInfo *info = builder->operands[i].info;
        if (!broadcast_widen(result, info))
            return section_refuse(
                builder->section, setting->key, "%s in [%s] cannot broadcast %s (%s) with the arrays before it (%s)%s",
                setting->key, builder->section->name, formula->arrays[i].name, array_shape_label(info).text,
                array_shape_label(result).text,
                info->layout == LAYOUT_IMAGE ? "; if it is a stack, copy it with layout = stack" : "");
        result->picture = result->picture ? result->picture : info->picture;
    }
    align_name_result(builder, result);
    return true;
}

/* Whether its value has the units of its operands, given that they have the same. */
static bool keeps_units(const Instruction *instruction)
{
    Operation operation = instruction->operation;
    bool unary = operation == OPERATION_COPY || operation == OPERATION_NEGATE || operation == OPERATION_ABS;
    bool keeps = unary || operation == OPERATION_ADD || operation == OPERATION_SUBTRACT || operation == OPERATION_MIN ||
                 operation == OPERATION_MAX;
    for (const Term *term = instruction->terms; term < instruction->terms + (unary ? 1 : 2); term++)
        keeps &= term->kind == TERM_ARRAY || term->kind == TERM_SLOT || term->kind == TERM_NEIGHBOUR;
    return keeps;
}

static void pass_units(const StepBuilder *builder, const ParsedFormula *formula, ArrayInfo *result)
{
    const char *units = "";
    for (int i = 0; i < builder->operand_count; i++) {
        const char *own = attributes_text(array_axes(builder->operands[i].info).attributes, "units");
        if (!*own || (i > 0 && strcmp(own, units) != 0))
            return;
        units = own;
    }
    for (int n = 0; n < formula->instruction_count; n++)
        if (!keeps_units(&formula->instructions[n]))
            return;
    array_set_units(result, units, builder->arena);
}

/* What is wrong with giving the array so many offsets, or NULL. */
static const char *object_to_offsets(const ArrayInfo *array, Layout result, int written)
{
    if (array->layout == LAYOUT_SCALAR)
        return "is a single number, which has no neighbours";
    if (array->layout == LAYOUT_VECTOR && layout_has_channels(result))
        return "lies along the channels, which have no neighbours";
    if (array->layout == LAYOUT_VECTOR)
        return written == 1 ? NULL : "is a vector, which takes one offset";
    if (layout_has_frames(array->layout))
        return written >= 2 ? NULL : "takes two offsets, or three with frames first";
    return written == 2 ? NULL : "takes two offsets: rows, then columns";
}

/* Puts a neighbour's offsets along the result's axes, and notes how far they reach. */
static bool place_neighbour(const StepBuilder *builder, const Setting *setting, const char *name, Term *term)
{
    const Section *section = builder->section;
    const ArrayInfo *array = builder->operands[term->index].info;
    Eval *eval = builder->task.stage.state;
    Edges *edges = &eval->formula.edges;
    int16_t *along = term->offsets.along;
    const char *objection = object_to_offsets(array, builder->result.layout, term->offsets.written);
    if (objection)
        return section_refuse(section, setting->key, "%s in [%s]: %s (%s) %s", setting->key, section->name, name,
                              array_shape_label(array).text, objection);
    if (along[ALONG_FRAMES] != 0 && setting->boundary_count == 2)
        return section_refuse(section, "boundary",
                              "boundary in [%s] must be one word or three, since %s has neighbours across frames",
                              section->name, name);
    if (builder->result.layout == LAYOUT_VECTOR) {
        along[ALONG_ROWS] = along[ALONG_COLUMNS];
        along[ALONG_COLUMNS] = 0;
    }
    for (int d = 0; d < DIRECTIONS; d++) {
        eval->radii[term->index][d] = (int)greatest(eval->radii[term->index][d], abs(along[d]));
        if (edges->boundaries[d] == BOUNDARY_KEEP) {
            edges->kept_first[d] = (int)greatest(edges->kept_first[d], -along[d]);
            edges->kept_last[d] = (int)greatest(edges->kept_last[d], along[d]);
        }
    }
    return true;
}

static bool is_common(Operation operation)
{
#define IS(name, arity, value) || operation == OPERATION_##name
    return false EACH_COMMON_OPERATION(IS);
#undef IS
}

static bool take_instructions(const StepBuilder *builder, const Setting *setting, const ParsedFormula *parsed)
{
    Formula *formula = &((Eval *)builder->task.stage.state)->formula;
    *formula = (Formula){parsed->instructions, parsed->instruction_count, parsed->slot_count, setting->edges, true};
    formula->edges.kept = -1;
    for (int d = 0; d < DIRECTIONS; d++)
        if (formula->edges.boundaries[d] == BOUNDARY_KEEP)
            formula->edges.kept = parsed->first_shifted;
    for (int n = 0; n < parsed->instruction_count; n++) {
        Instruction *instruction = &parsed->instructions[n];
        formula->plain &= is_common(instruction->operation);
        for (Term *term = instruction->terms; term < instruction->terms + COUNT_OF(instruction->terms); term++) {
            formula->plain &= term->kind == TERM_NUMBER || term->kind == TERM_ARRAY || term->kind == TERM_SLOT;
            if (term->kind == TERM_NEIGHBOUR &&
                !place_neighbour(builder, setting, parsed->arrays[term->index].name, term))
                return false;
        }
    }
    return true;
}

static bool prepare_formula(StepBuilder *builder, Setting *setting, const ParsedFormula *formula);
static Band *make_array(const StepBuilder *builder, Setting *setting, const FormulaArray *array);

static bool prepare_statistic(StepBuilder *builder, Setting *setting, const FormulaArray *statistic)
{
    const ParsedFormula *argument = statistic->argument;
    /* Each costs as much to plan as a step. */
    if (++*builder->statistics > MAX_STEPS)
        return section_refuse(builder->section, setting->key, "the formulas of a job hold at most %d statistics",
                              MAX_STEPS);
    StepBuilder inner = builder_inner(builder);
    Band *values = NULL;
    if (formula_is_bare(argument))
        values = make_array(builder, setting, argument->arrays);
    else if (prepare_formula(&inner, setting, argument))
        values = inner.add_inner(&inner);
    return builder_add_band(builder, values) && reduce_prepare_all(builder, statistic->name, setting->type);
}

static Band *make_array(const StepBuilder *builder, Setting *setting, const FormulaArray *array)
{
    if (!array->argument) {
        assert(setting->bands);
        return setting->bands[setting->bands_used++];
    }
    StepBuilder inner = builder_inner(builder);
    return prepare_statistic(&inner, setting, array) ? inner.add_inner(&inner) : NULL;
}

static bool prepare_formula(StepBuilder *builder, Setting *setting, const ParsedFormula *formula)
{
    if (formula_is_bare(formula) && formula->arrays[0].argument)
        return prepare_statistic(builder, setting, formula->arrays);
    Eval *eval = builder_set_tile_op(builder, &EVAL_TILES, sizeof *eval);
    if (!eval)
        return false;
    builder->task.stage.iteration = formula->uses_iteration ? builder->iteration : NULL;
    eval->alpha_from = -1;
    for (int i = 0; i < formula->array_count; i++) {
        const Operand *operand = builder_add_band(builder, make_array(builder, setting, &formula->arrays[i]));
        if (!operand)
            return false;
        if (operand->info->alpha && eval->alpha_from < 0)
            eval->alpha_from = i;
    }
    ArrayInfo result;
    if (!shape_result(builder, setting, formula, &result))
        return false;
    result.alpha = eval->alpha_from >= 0;
    pass_units(builder, formula, &result);
    return builder_set_result(builder, &result, setting->type) && take_instructions(builder, setting, formula);
}

bool eval_prepare(StepBuilder *builder, const char *key)
{
    ParsedFormula formula;
    Setting setting = {
        .key = key, .type = TYPE_FLOAT32, .edges.boundaries = {BOUNDARY_REFLECT, BOUNDARY_REFLECT, BOUNDARY_REFLECT}};
    if (!formula_parse(&formula, builder->section, key) || !find_arrays(builder, &setting, &formula))
        return false;
    setting.type = builder_work_type(builder, setting.type);
    read_edges(builder, &setting);
    return prepare_formula(builder, &setting, &formula);
}

static bool prepare(StepBuilder *builder)
{
    return eval_prepare(builder, "formula");
}

static const Key KEYS[] = {
    {"formula", "TEXT", NULL,
     "earlier steps, their neighbours such as u[-1, 0], and numbers, with NumPy's operators and functions", true},
    KEY_BOUNDARY,
    KEY_FILL,
    {0},
};

const Op OP_EVAL = {
    .syntax = {"eval", KEYS, NULL},
    .summary = "a formula, element by element",
    .example =
        "[x]\nop = generate\nrows = 200\ncolumns = 300\npattern = normal\n\n"
        "[slope]\nop = eval\nformula = where(x > mean(x), x[0, 1] - x[0, -1], 0)\nboundary = wrap\noutput = slope.h5\n",
    .prepare = prepare,
};

/* NOLINTEND(misc-no-recursion) */
