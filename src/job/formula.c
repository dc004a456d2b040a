/* NOLINTBEGIN(misc-no-recursion): formulas nest, to a depth that is limited. */
#include "job/formula.h"

#include "core/text.h"

#include <ctype.h>
#include <stdlib.h>

/* A number, an array, or an operation on other nodes. */
typedef struct Expression {
    Term term;
    Operation operation;
    const struct Expression *operands[3];
    int slots; /* that working it out takes; 0 for a number or an array */
} Expression;

typedef struct Parser {
    Formula *formula;
    const Section *section;
    const char *key, *at;
    int depth, operations;
} Parser;

typedef struct Spelling {
    const char *text;
    Operation operation;
} Spelling;

static const Spelling FUNCTIONS[] = {{"abs", OPERATION_ABS},   {"sqrt", OPERATION_SQRT},   {"log", OPERATION_LOG},
                                     {"exp", OPERATION_EXP},   {"min", OPERATION_MIN},     {"max", OPERATION_MAX},
                                     {"clip", OPERATION_CLIP}, {"where", OPERATION_WHERE}, {"isnan", OPERATION_ISNAN}};

/* From the loosest to the tightest. */
static const Spelling OPERATORS[][7] = {
    {{"<=", OPERATION_LESS_OR_EQUAL},
     {">=", OPERATION_GREATER_OR_EQUAL},
     {"==", OPERATION_EQUAL},
     {"!=", OPERATION_UNEQUAL},
     {"<", OPERATION_LESS},
     {">", OPERATION_GREATER}},
    {{"+", OPERATION_ADD}, {"-", OPERATION_SUBTRACT}},
    {{"*", OPERATION_MULTIPLY}, {"/", OPERATION_DIVIDE}},
};

/* From here on, a NULL node stands for a failure, and is passed on. */
static const Expression *fail(const Parser *parser, const char *problem)
{
    const Section *section = parser->section;
    section_refuse(section, parser->key, "%s in [%s], at %s: %s", parser->key, section->name,
                   *parser->at ? arena_format(section->arena, "'%.24s'", parser->at) : "its end", problem);
    return NULL;
}

static bool sees(Parser *parser, const char *text)
{
    while (isspace((unsigned char)*parser->at))
        parser->at++;
    return strncmp(parser->at, text, strlen(text)) == 0;
}

static bool takes(Parser *parser, const char *text)
{
    bool seen = sees(parser, text);
    parser->at += seen ? strlen(text) : 0;
    return seen;
}

static const Expression *add_node(const Parser *parser, Expression model)
{
    Expression *node = arena_allocate(parser->section->arena, sizeof *node);
    if (node)
        *node = model;
    return node;
}

/* How many of a node's operands are worked out before this one: the hungriest goes first. */
static int turn_of(const Expression *node, int operand)
{
    int turn = 0, slots = node->operands[operand]->slots;
    for (int i = 0; i < operation_arity(node->operation) && node->operands[i]; i++)
        turn += node->operands[i]->slots > slots || (node->operands[i]->slots == slots && i < operand);
    return turn;
}

static const Expression *add_operation(Parser *parser, Expression node)
{
    if (!error_ok(parser->section->arena->error))
        return NULL;
    if (++parser->operations > MAX_INSTRUCTIONS)
        return fail(parser,
                    arena_format(parser->section->arena, "a formula has at most %d operations", MAX_INSTRUCTIONS));
    node.slots = 1;
    for (int i = 0; i < operation_arity(node.operation); i++)
        if (node.operands[i] && node.operands[i]->slots > 0)
            node.slots = (int)greatest(node.slots, turn_of(&node, i) + node.operands[i]->slots);
    return add_node(parser, node);
}

static const Expression *parse_level(Parser *parser, int level);

static const Expression *parse_call(Parser *parser, const char *name)
{
    Arena *arena = parser->section->arena;
    Guess guess = {.word = name, .careful = true};
    for (const Spelling *function = FUNCTIONS; function < FUNCTIONS + COUNT_OF(FUNCTIONS); function++) {
        guess_consider(&guess, function->text);
        if (!text_same(name, function->text))
            continue;
        Expression node = {.operation = function->operation};
        int arity = operation_arity(node.operation);
        for (int i = 0; i < arity; i++) {
            node.operands[i] = parse_level(parser, 0);
            if (!node.operands[i] || !takes(parser, i + 1 < arity ? "," : ")"))
                return fail(parser, arena_format(arena, "%s takes %d value%s between brackets", name, arity,
                                                 arity > 1 ? "s" : ""));
        }
        return add_operation(parser, node);
    }
    return fail(parser, arena_format(arena, "there is no function '%.40s'%s", name,
                                     guess.best ? guess_hint(&guess).text
                                                : "; there are abs, sqrt, log, exp, min, max, clip, where and isnan"));
}

static const Expression *parse_name(Parser *parser)
{
    Formula *formula = parser->formula;
    size_t length = 0;
    while (isalnum((unsigned char)parser->at[length]) || parser->at[length] == '_')
        length++;
    const char *name = arena_text(parser->section->arena, parser->at, length);
    parser->at += length;
    if (takes(parser, "("))
        return parse_call(parser, name);
    if (text_same(name, "nan") || text_same(name, "inf"))
        return add_node(parser, (Expression){.term.number = strtod(name, NULL)});
    int index = 0;
    while (index < formula->name_count && !text_same(formula->names[index], name))
        index++;
    if (index == MAX_FORMULA_ARRAYS)
        return fail(parser, arena_format(parser->section->arena, "a formula reads at most %d arrays", index));
    if (index == formula->name_count)
        formula->names[formula->name_count++] = name;
    return add_node(parser, (Expression){.term = {TERM_ARRAY, index}});
}

static const Expression *parse_value(Parser *parser)
{
    const Expression *node = NULL;
    double number = 0;
    if (++parser->depth > MAX_FORMULA_DEPTH)
        return fail(parser, arena_format(parser->section->arena, "a formula nests at most %d deep", MAX_FORMULA_DEPTH));
    if (takes(parser, "-")) {
        node = add_operation(parser, (Expression){.operation = OPERATION_NEGATE, .operands = {parse_value(parser)}});
    } else if (takes(parser, "+")) {
        node = parse_value(parser);
    } else if (takes(parser, "(")) {
        node = parse_level(parser, 0);
        node = takes(parser, ")") ? node : fail(parser, "expected an operator or ')'");
    } else if (isalpha((unsigned char)*parser->at) || *parser->at == '_') {
        node = parse_name(parser);
    } else {
        const char *end = parser->at;
        node = decimal_scan(&end, &number) ? add_node(parser, (Expression){.term.number = number})
                                           : fail(parser, "expected a number, a step's name or '('");
        parser->at = end;
    }
    parser->depth--;
    return sees(parser, "**") || sees(parser, "^") ? fail(parser, "there is no power; write x * x, or exp(y * log(x))")
                                                   : node;
}

static const Expression *parse_level(Parser *parser, int level)
{
    if (level == COUNT_OF(OPERATORS))
        return parse_value(parser);
    const Expression *node = parse_level(parser, level + 1);
    for (int count = 0; node; count++) {
        const Spelling *infix = OPERATORS[level];
        while (infix->text && !sees(parser, infix->text))
            infix++;
        if (!infix->text)
            break;
        if (level == 0 && count > 0)
            return fail(parser, "comparisons do not chain; write (a < b) * (b < c)");
        takes(parser, infix->text);
        node = add_operation(
            parser, (Expression){.operation = infix->operation, .operands = {node, parse_level(parser, level + 1)}});
    }
    return node;
}

/* Adds the instructions that leave the node's value in `slot`, using only that slot and those above it. */
static Term emit(Formula *formula, const Expression *node, int slot)
{
    if (node->slots == 0)
        return node->term;
    Instruction instruction = {.operation = node->operation, .slot = slot};
    int arity = operation_arity(node->operation);
    for (int turn = 0; turn < arity; turn++)
        for (int i = 0; i < arity; i++)
            if (turn_of(node, i) == turn)
                instruction.terms[i] = emit(formula, node->operands[i], slot + turn);
    formula->instructions[formula->instruction_count++] = instruction;
    return (Term){TERM_SLOT, slot};
}

bool formula_parse(Formula *formula, const Section *section, const char *key)
{
    *formula = (Formula){0};
    Parser parser = {.formula = formula, .section = section, .key = key, .at = section_text(section, key)};
    const Expression *root = parse_level(&parser, 0);
    if (root && *parser.at)
        root = fail(&parser, *parser.at == ',' ? "expected an operator; write decimals with a point"
                             : *parser.at == '.'
                                 ? "expected an operator; to use a file, read it in an earlier step with op = copy"
                                 : "expected an operator");
    if (root && root->slots == 0)
        root = add_operation(&parser, (Expression){.operation = OPERATION_COPY, .operands = {root}});
    formula->instructions = arena_allocate(section->arena, (parser.operations + 1) * sizeof(Instruction));
    if (!root || !formula->instructions)
        return false;
    formula->slot_count = root->slots;
    emit(formula, root, 0);
    return error_ok(section->arena->error);
}

/* NOLINTEND(misc-no-recursion) */
