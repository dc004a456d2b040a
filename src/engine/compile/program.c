#include "engine/compile/program.h"

#include "engine/broadcast.h"

/* The kernel counts rows, and the bytes of a row, in 32 bits. */
#define LONGEST_AXIS (INT64_C(1) << 30)
#define LONGEST_PITCH (INT64_C(1) << 30)

bool program_is_turned(const ArrayInfo *shape)
{
    return shape->columns * shape->channels == 1;
}

int64_t program_row_samples(const ArrayInfo *shape)
{
    return program_is_turned(shape) ? shape->rows : shape->columns * shape->channels;
}

Direction program_turn(const ArrayInfo *shape, Direction direction)
{
    if (!program_is_turned(shape) || direction == ALONG_FRAMES)
        return direction;
    return direction == ALONG_ROWS ? ALONG_COLUMNS : ALONG_ROWS;
}

void program_start(Program *program, const ArrayInfo *shape)
{
    int64_t samples = program_row_samples(shape);
    program->shape = *shape;
    program->node_count = program->input_count = program->output_count = program->name_count = 0;
    program->declined = array_bytes(shape) == 0 || samples < RUN_SAMPLES ||
                        greatest(shape->frames, shape->rows) >= LONGEST_AXIS ||
                        (!program_is_turned(shape) && samples * (int64_t)sizeof(double) >= LONGEST_PITCH);
}

static int decline(Program *program)
{
    program->declined = true;
    return NO_NODE;
}

static int add_node(Program *program, ProgramNode node)
{
    if (program->node_count == MAX_NODES)
        return decline(program);
    program->nodes[program->node_count] = node;
    return program->node_count++;
}

static int find_load(const Program *program, int array, int frame_offset, const Edges *edges)
{
    for (int i = 0; i < program->node_count; i++) {
        const ProgramNode *node = &program->nodes[i];
        if (!node->formula && node->array == array && node->frame_offset == frame_offset && node->edges == edges)
            return i;
    }
    return NO_NODE;
}

static int find_or_load(Program *program, int key, const ArrayInfo *info, Layout result)
{
    for (int i = 0; i < program->name_count; i++)
        if (program->names[i].key == key)
            return program->names[i].node;
    /* Only a vector's place depends on the result that it is broadcast over. */
    result = info->layout == LAYOUT_VECTOR ? result : info->layout;
    for (int i = 0; i < program->input_count; i++)
        if (program->arrays[i].key == key && program->arrays[i].result == result)
            return find_load(program, i, 0, NULL);
    if (program->input_count == MAX_STRIP_ARRAYS)
        return decline(program);
    ArrayInfo aligned = broadcast_align(info, result);
    bool turned = program_is_turned(&program->shape);
    program->arrays[program->input_count] = (ProgramArray){key, info, result};
    return add_node(
        program,
        (ProgramNode){.type = info->type, .steady = turned || aligned.rows == 1, .array = program->input_count++});
}

int program_find(Program *program, int key, const ArrayInfo *info)
{
    return program->declined ? NO_NODE : find_or_load(program, key, info, info->layout);
}

void program_name(Program *program, int key, int node)
{
    int i = 0;
    while (i < program->name_count && program->names[i].key != key)
        i++;
    if (i == MAX_NODES || node == NO_NODE) {
        decline(program);
        return;
    }
    program->names[i].key = key;
    program->names[i].node = node;
    program->name_count += i == program->name_count;
}

void program_each_read(const ProgramNode *reader, void (*visit)(void *data, const ProgramNode *reader, Term term),
                       void *data)
{
    const Formula *formula = reader->formula;
    for (int n = 0; formula && n < formula->instruction_count; n++)
        for (int i = 0; i < operation_arity(formula->instructions[n].operation); i++) {
            Term term = formula->instructions[n].terms[i];
            if (term.kind == TERM_ARRAY || term.kind == TERM_NEIGHBOUR)
                visit(data, reader, term);
        }
    if (formula && formula->edges.kept >= 0)
        visit(data, reader, (Term){TERM_ARRAY, formula->edges.kept});
}

static int frame_offset_of(Term term)
{
    return term.kind == TERM_NEIGHBOUR ? term.offsets.along[ALONG_FRAMES] : 0;
}

int program_read(const Program *program, const ProgramNode *reader, Term term)
{
    int operand = reader->operands[term.index];
    if (frame_offset_of(term) == 0)
        return operand;
    return find_load(program, program->nodes[operand].array, frame_offset_of(term), &reader->formula->edges);
}

typedef struct Adding {
    Program *program;
    const Stage *stage;
    const int *keys;
    ProgramNode node;
} Adding;

/* Another frame is loaded as an array of its own, so it cannot be one that the kernel computes. */
static void add_operand(void *data, const ProgramNode *reader, Term term)
{
    Adding *adding = data;
    Program *program = adding->program;
    const Stage *stage = adding->stage;
    int operand =
        find_or_load(program, adding->keys[term.index], &stage->inputs[term.index]->info, stage->result->info.layout);
    if (program->declined)
        return;
    ProgramNode load = program->nodes[operand];
    adding->node.operands[term.index] = operand;
    adding->node.steady &= load.steady && term.kind == TERM_ARRAY;
    if (frame_offset_of(term) == 0)
        return;
    if (load.formula) {
        decline(program);
    } else if (program_read(program, reader, term) == NO_NODE) {
        load.type = reader->type;
        load.frame_offset = frame_offset_of(term);
        load.edges = &reader->formula->edges;
        add_node(program, load);
    }
}

static bool uses_position(const Formula *formula)
{
    for (int n = 0; n < formula->instruction_count; n++)
        for (int i = 0; i < operation_arity(formula->instructions[n].operation); i++)
            if (formula->instructions[n].terms[i].kind == TERM_POSITION ||
                formula->instructions[n].terms[i].kind == TERM_NEIGHBOUR)
                return true;
    return formula->edges.kept >= 0;
}

/* A single number may be among them, and every thread then works it out. */
void program_add(Program *program, const Stage *stage, const int *keys, int result_key, int round)
{
    const ArrayInfo *info = &stage->result->info;
    const Formula *formula = stage->op->formula ? stage->op->formula(stage) : NULL;
    if (program->declined || !formula || !type_is_float(info->type) ||
        !(array_same_extent(info, &program->shape) || (array_is_single(info) && !uses_position(formula)))) {
        decline(program);
        return;
    }
    Adding adding = {program, stage, keys, {.type = info->type, .formula = formula, .round = round}};
    adding.node.steady = !uses_position(formula);
    program_each_read(&adding.node, add_operand, &adding);
    program_name(program, result_key, add_node(program, adding.node));
}

void program_store(Program *program, int node, int key, const ArrayInfo *info)
{
    int array = program->input_count + program->output_count;
    if (program->declined || array == MAX_STRIP_ARRAYS || !array_same_extent(info, &program->shape)) {
        decline(program);
        return;
    }
    program->arrays[array] = (ProgramArray){key, info, info->layout};
    program->outputs[program->output_count++] = node;
}
