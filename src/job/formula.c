/* NOLINTBEGIN(misc-no-recursion): the tree has no more nodes than a formula may have operations. */
#include "job/formula.h"

#include "core/text.h"
#include "job/expression.h"

typedef struct Writer {
    ParsedFormula *formula;
    const Section *section;
    const char *key;
    const Expression *arrays[MAX_FORMULA_ARRAYS];
} Writer;

static bool write_formula(ParsedFormula *formula, const Expression *root, const Section *section, const char *key);

static bool is_same_array(const Expression *a, const Expression *b)
{
    assert(a && b);
    return text_same(a->name, b->name) && a->length == b->length &&
           (!a->argument || memcmp(a->text, b->text, a->length) == 0);
}

static int find_array(const Writer *writer, const Expression *node)
{
    int index = 0;
    while (index < writer->formula->array_count && !is_same_array(writer->arrays[index], node))
        index++;
    return index;
}

static bool add_array(Writer *writer, const Expression *node)
{
    ParsedFormula *formula = writer->formula;
    const Section *section = writer->section;
    if (formula->array_count == MAX_FORMULA_ARRAYS)
        return section_refuse(section, writer->key, "%s in [%s]: a formula reads at most %d arrays and statistics",
                              writer->key, section->name, MAX_FORMULA_ARRAYS);
    ParsedFormula *argument = node->argument ? arena_allocate(section->arena, sizeof *argument) : NULL;
    writer->arrays[formula->array_count] = node;
    formula->arrays[formula->array_count++] = (FormulaArray){node->name, argument};
    return !node->argument || (argument && write_formula(argument, node->argument, section, writer->key));
}

/* From left to right. */
static bool list_arrays(Writer *writer, const Expression *node)
{
    ParsedFormula *formula = writer->formula;
    for (int i = 0; i < 3 && node->operands[i]; i++)
        if (!list_arrays(writer, node->operands[i]))
            return false;
    formula->uses_iteration |= node->term.kind == TERM_ITERATION;
    if (!node->name)
        return true;
    int index = find_array(writer, node);
    if (node->term.kind == TERM_NEIGHBOUR && formula->first_shifted < 0)
        formula->first_shifted = index;
    return index < formula->array_count || add_array(writer, node);
}

/* Adds the instructions that leave the node's value in `slot`, using only that slot and those above it. */
static Term emit(const Writer *writer, const Expression *node, int slot)
{
    if (node->slots == 0) {
        Term term = node->term;
        term.index = node->name ? find_array(writer, node) : term.index;
        return term;
    }
    Instruction instruction = {.operation = node->operation, .slot = slot};
    int arity = operation_arity(node->operation);
    for (int turn = 0; turn < arity; turn++)
        for (int i = 0; i < arity; i++)
            if (expression_turn(node, i) == turn)
                instruction.terms[i] = emit(writer, node->operands[i], slot + turn);
    writer->formula->instructions[writer->formula->instruction_count++] = instruction;
    return (Term){TERM_SLOT, slot};
}

static bool write_formula(ParsedFormula *formula, const Expression *root, const Section *section, const char *key)
{
    Expression copy = {.operation = OPERATION_COPY, .operands = {root}, .operations = 1, .slots = 1};
    root = root->slots ? root : &copy;
    *formula = (ParsedFormula){.instructions = arena_allocate(section->arena, root->operations * sizeof(Instruction)),
                               .slot_count = root->slots,
                               .first_shifted = -1};
    Writer writer = {formula, section, key};
    if (!formula->instructions || !list_arrays(&writer, root))
        return false;
    emit(&writer, root, 0);
    return true;
}

bool formula_parse(ParsedFormula *formula, const Section *section, const char *key)
{
    const Expression *root = expression_parse(section, key);
    return root && write_formula(formula, root, section, key);
}

bool formula_is_bare(const ParsedFormula *formula)
{
    const Instruction *first = formula->instructions;
    return formula->instruction_count == 1 && first->operation == OPERATION_COPY && first->terms[0].kind == TERM_ARRAY;
}

/* NOLINTEND(misc-no-recursion) */
