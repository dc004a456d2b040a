/* NOLINTBEGIN(misc-no-recursion): formulas nest, to a depth that is limited. */
#include "job/expression.h"

#include "core/text.h"

#include <ctype.h>
#include <stdlib.h>

typedef struct Parser {
    const Section *section;
    const char *key, *at;
    int depth, operations, reductions;
} Parser;

typedef struct Spelling {
    const char *text;
    Operation operation;
} Spelling;

static const Spelling FUNCTIONS[] = {
    {"abs", OPERATION_ABS},     {"sqrt", OPERATION_SQRT},   {"exp", OPERATION_EXP},     {"log", OPERATION_LOG},
    {"log10", OPERATION_LOG10}, {"log1p", OPERATION_LOG1P}, {"sin", OPERATION_SIN},     {"cos", OPERATION_COS},
    {"tan", OPERATION_TAN},     {"tanh", OPERATION_TANH},   {"atan2", OPERATION_ATAN2}, {"hypot", OPERATION_HYPOT},
    {"floor", OPERATION_FLOOR}, {"ceil", OPERATION_CEIL},   {"round", OPERATION_ROUND}, {"sign", OPERATION_SIGN},
    {"isnan", OPERATION_ISNAN}, {"clip", OPERATION_CLIP},   {"where", OPERATION_WHERE}, {"min", OPERATION_MIN},
    {"max", OPERATION_MAX},
};

/* With one argument. */
static const char *const STATISTICS[] = {"sum", "mean", "std", "norm", "min", "max"};

/* With none. */
static const struct {
    const char *text;
    Term term;
} NAMED_TERMS[] = {
    {"pi", {TERM_NUMBER, .number = M_PI}}, {"frame", {TERM_POSITION, ALONG_FRAMES}},
    {"row", {TERM_POSITION, ALONG_ROWS}},  {"column", {TERM_POSITION, ALONG_COLUMNS}},
    {"iteration", {TERM_ITERATION}},
};

/* From the loosest to the tightest. */
enum { LEVEL_OR, LEVEL_AND, LEVEL_COMPARISON, LEVEL_SUM, LEVEL_PRODUCT };
static const Spelling OPERATORS[][7] = {
    [LEVEL_OR] = {{"|", OPERATION_OR}},
    [LEVEL_AND] = {{"&", OPERATION_AND}},
    [LEVEL_COMPARISON] = {{"<=", OPERATION_LESS_OR_EQUAL},
                          {">=", OPERATION_GREATER_OR_EQUAL},
                          {"==", OPERATION_EQUAL},
                          {"!=", OPERATION_UNEQUAL},
                          {"<", OPERATION_LESS},
                          {">", OPERATION_GREATER}},
    [LEVEL_SUM] = {{"+", OPERATION_ADD}, {"-", OPERATION_SUBTRACT}},
    [LEVEL_PRODUCT] = {{"*", OPERATION_MULTIPLY}, {"/", OPERATION_DIVIDE}, {"%", OPERATION_MODULO}},
};

/* What other languages have after a value. */
static const char *const MISTAKES[][2] = {
    {"^", "write a power as x ** y"},
    {"&&", "write 'and' as &"},
    {"||", "write 'or' as |"},
    {"//", "write a whole quotient as floor(x / y)"},
    {"@", "a product of matrices is a step with op = matmul"},
    {"[", "only a step's name takes offsets"},
};

/* From here on, a NULL node stands for a failure, and is passed on. */
static const Expression *fail(const Parser *parser, const char *problem)
{
    const Section *section = parser->section;
    if (!isascii(*parser->at))
        problem = "the first character is not ASCII; pasted text often has other signs for -, * and spaces";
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

int expression_turn(const Expression *node, int operand)
{
    int turn = 0, slots = node->operands[operand]->slots;
    for (int i = 0; i < 3 && node->operands[i]; i++)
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
    node.slots = node.operations = 1;
    for (int i = 0; i < 3 && node.operands[i]; i++) {
        node.operations += node.operands[i]->operations;
        if (node.operands[i]->slots > 0)
            node.slots = (int)greatest(node.slots, expression_turn(&node, i) + node.operands[i]->slots);
    }
    return add_node(parser, node);
}

static const Expression *apply(Parser *parser, Operation operation, const Expression *a, const Expression *b)
{
    return add_operation(parser, (Expression){.operation = operation, .operands = {a, b}});
}

static const Expression *add_number(const Parser *parser, double number)
{
    return add_node(parser, (Expression){.term.number = number});
}

static bool is_number(const Expression *node)
{
    return node && node->slots == 0 && node->term.kind == TERM_NUMBER;
}

static const Expression *parse_level(Parser *parser, int level);

static const Expression *refuse_function(const Parser *parser, const char *name)
{
    Guess guess = {.word = name, .careful = true};
    char known[512] = "; there are";
    for (int i = 0; i < COUNT_OF(FUNCTIONS); i++) {
        guess_consider(&guess, FUNCTIONS[i].text);
        text_append(known, sizeof known, " %s", FUNCTIONS[i].text);
    }
    for (int i = 0; i < COUNT_OF(NAMED_TERMS); i++) {
        guess_consider(&guess, NAMED_TERMS[i].text);
        text_append(known, sizeof known, " %s", NAMED_TERMS[i].text);
    }
    text_append(known, sizeof known, ", and over a whole array");
    for (int i = 0; i < COUNT_OF(STATISTICS); i++)
        text_append(known, sizeof known, " %s", STATISTICS[i]);
    return fail(parser, arena_format(parser->section->arena, "there is no function '%.40s'%s", name,
                                     guess.best ? guess_hint(&guess).text : known));
}

static const Expression *add_statistic(Parser *parser, const char *name, const Expression *argument, const char *text)
{
    if (++parser->reductions > MAX_REDUCTIONS)
        return fail(parser,
                    arena_format(parser->section->arena, "a formula has at most %d statistics", MAX_REDUCTIONS));
    return add_node(parser, (Expression){.term.kind = TERM_ARRAY,
                                         .name = name,
                                         .argument = argument,
                                         .text = text,
                                         .length = (size_t)(parser->at - text)});
}

static const Expression *parse_call(Parser *parser, const char *name)
{
    Arena *arena = parser->section->arena;
    const Spelling *function = NULL;
    const char *statistic = NULL, *text = parser->at;
    for (int i = 0; i < COUNT_OF(NAMED_TERMS); i++)
        if (text_same(name, NAMED_TERMS[i].text))
            return takes(parser, ")") ? add_node(parser, (Expression){.term = NAMED_TERMS[i].term})
                                      : fail(parser, arena_format(arena, "%s takes nothing between brackets", name));
    for (int i = 0; i < COUNT_OF(FUNCTIONS); i++)
        function = text_same(name, FUNCTIONS[i].text) ? &FUNCTIONS[i] : function;
    for (int i = 0; i < COUNT_OF(STATISTICS); i++)
        statistic = text_same(name, STATISTICS[i]) ? STATISTICS[i] : statistic;
    if (!function && !statistic)
        return refuse_function(parser, name);

    Expression node = {0};
    int count = 0, arity = function ? operation_arity(function->operation) : 1;
    do
        node.operands[count++] = parse_level(parser, 0);
    while (node.operands[count - 1] && count < arity && takes(parser, ","));
    bool closed = node.operands[count - 1] && takes(parser, ")");
    if (closed && statistic && count == 1)
        return add_statistic(parser, statistic, node.operands[0], text);
    if (closed && function && count == arity) {
        node.operation = function->operation;
        return add_operation(parser, node);
    }
    if (!function)
        return fail(parser,
                    arena_format(arena, "%s takes 1 value between brackets; op = reduce works along an axis", name));
    return fail(parser, arena_format(arena, "%s takes %s%d value%s between brackets", name, statistic ? "1 or " : "",
                                     arity, arity > 1 ? "s" : ""));
}

/* Each offset pushes the earlier ones towards the frames. */
static const Expression *parse_offsets(Parser *parser, const char *name)
{
    Term term = {TERM_NEIGHBOUR};
    int16_t *along = term.offsets.along;
    do {
        bool negative = takes(parser, "-");
        if (!negative)
            takes(parser, "+");
        sees(parser, "");
        char *end = NULL;
        long distance = isdigit((unsigned char)*parser->at) ? strtol(parser->at, &end, 10) : 0;
        if (!end || *end == '.')
            return fail(parser, "an offset is a whole number, as in u[-1, 0]; op = copy takes a part of an array");
        if (distance > MAX_OFFSET)
            return fail(parser, arena_format(parser->section->arena, "an offset is at most %d", MAX_OFFSET));
        parser->at = end;
        memmove(along, along + 1, (DIRECTIONS - 1) * sizeof *along);
        along[DIRECTIONS - 1] = (int16_t)(negative ? -distance : distance);
    } while (++term.offsets.written < DIRECTIONS && takes(parser, ","));
    if (!takes(parser, "]"))
        return fail(parser, sees(parser, ":") ? "offsets have no ranges; op = copy takes a part of an array"
                                              : "expected ']' after one, two or three offsets");
    return add_node(parser, (Expression){.term = term, .name = name});
}

static const Expression *parse_name(Parser *parser)
{
    size_t length = 0;
    while (isalnum((unsigned char)parser->at[length]) || parser->at[length] == '_')
        length++;
    const char *name = arena_text(parser->section->arena, parser->at, length);
    parser->at += length;
    if (takes(parser, "("))
        return parse_call(parser, name);
    if (text_same(name, "nan") || text_same(name, "inf"))
        return add_number(parser, strtod(name, NULL));
    if (takes(parser, "["))
        return parse_offsets(parser, name);
    return add_node(parser, (Expression){.term.kind = TERM_ARRAY, .name = name});
}

static const Expression *parse_atom(Parser *parser)
{
    if (takes(parser, "(")) {
        const Expression *node = parse_level(parser, 0);
        return takes(parser, ")") ? node : fail(parser, "expected an operator or ')'");
    }
    if (isalpha((unsigned char)*parser->at) || *parser->at == '_')
        return parse_name(parser);
    double number = 0;
    const char *end = parser->at;
    if (!decimal_scan(&end, &number))
        return fail(parser, "expected a number, a step's name or '('");
    parser->at = end;
    return add_number(parser, number);
}

/* NumPy too takes these powers by exact means. */
static const Expression *add_power(Parser *parser, const Expression *base, const Expression *exponent)
{
    double number = is_number(exponent) ? exponent->term.number : NAN;
    if (number == -1)
        return apply(parser, OPERATION_DIVIDE, add_number(parser, 1), base);
    if (number == 0.5)
        return apply(parser, OPERATION_SQRT, base, NULL);
    if (number == 1)
        return base;
    return number == 2 ? apply(parser, OPERATION_SQUARE, base, NULL) : apply(parser, OPERATION_POWER, base, exponent);
}

static const Expression *parse_value(Parser *parser)
{
    const Expression *node = NULL;
    if (++parser->depth > MAX_FORMULA_DEPTH)
        return fail(parser, arena_format(parser->section->arena, "a formula nests at most %d deep", MAX_FORMULA_DEPTH));
    if (takes(parser, "-")) {
        node = parse_value(parser);
        node = is_number(node) ? add_number(parser, -node->term.number) : apply(parser, OPERATION_NEGATE, node, NULL);
    } else if (takes(parser, "+")) {
        node = parse_value(parser);
    } else if (takes(parser, "!")) {
        node = apply(parser, OPERATION_NOT, parse_value(parser), NULL);
    } else {
        node = parse_atom(parser);
        if (node && takes(parser, "**"))
            node = add_power(parser, node, parse_value(parser));
    }
    parser->depth--;
    for (int i = 0; i < COUNT_OF(MISTAKES); i++)
        if (sees(parser, MISTAKES[i][0]))
            return fail(parser, MISTAKES[i][1]);
    return error_ok(parser->section->arena->error) ? node : NULL;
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
        if (level == LEVEL_COMPARISON && count > 0)
            return fail(parser, "comparisons do not chain; write a < b & b < c");
        takes(parser, infix->text);
        node = apply(parser, infix->operation, node, parse_level(parser, level + 1));
    }
    return node;
}

const Expression *expression_parse(const Section *section, const char *key)
{
    Parser parser = {.section = section, .key = key, .at = section_text(section, key)};
    const Expression *root = parse_level(&parser, 0);
    if (!root || !*parser.at)
        return root;
    if (*parser.at == ',')
        return fail(&parser, "expected an operator; write decimals with a point");
    if (*parser.at == '.')
        return fail(&parser, "expected an operator; to use a file, read it in an earlier step with op = copy");
    return fail(&parser, "expected an operator");
}

/* NOLINTEND(misc-no-recursion) */
