#include "engine/compile/pipeline.h"

#include <stdlib.h>

enum {
    MOST_HALO = STRIP_SAMPLES / 4,
    MOST_REGISTERS = 224,
    MOST_OPERATIONS = 1500,
    ROOMY_HALO = STRIP_SAMPLES / 8,
    ROOMY_REGISTERS = 144,
    ROOMY_OPERATIONS = 160,
    MOST_UNROLLED_OPERATIONS = 800,
    POINTWISE_ROWS = 4,
    UNSEEN = -1,
};

static int offset_of(const Pipeline *pipeline, Term term, Direction direction)
{
    return term.kind == TERM_NEIGHBOUR ? term.offsets.along[program_turn(&pipeline->program->shape, direction)] : 0;
}

int pipeline_shift(const Pipeline *pipeline, Term term)
{
    return offset_of(pipeline, term, ALONG_COLUMNS) * pipeline->program->shape.channels;
}

static bool has_offsets(const Pipeline *pipeline, Term term)
{
    return offset_of(pipeline, term, ALONG_ROWS) != 0 || offset_of(pipeline, term, ALONG_COLUMNS) != 0;
}

int pipeline_age(const Pipeline *pipeline, const ProgramNode *reader, Term term)
{
    const Program *program = pipeline->program;
    return pipeline->lags[reader - program->nodes] - pipeline->lags[program_read(program, reader, term)] -
           offset_of(pipeline, term, ALONG_ROWS);
}

static bool is_alike(const Edges *a, const Edges *b)
{
    return memcmp(a->boundaries, b->boundaries, sizeof a->boundaries) == 0 &&
           double_bits(a->fill) == double_bits(b->fill);
}

int pipeline_window(const Pipeline *pipeline, const ProgramNode *reader, Term term)
{
    int node = program_read(pipeline->program, reader, term);
    bool shifted = has_offsets(pipeline, term);
    if (!shifted && (pipeline->program->nodes[node].steady || pipeline_age(pipeline, reader, term) == 0))
        return NO_WINDOW;
    for (int i = 0; i < pipeline->window_count; i++) {
        const RowWindow *window = &pipeline->windows[i];
        if (window->node == node && (!shifted || (window->type == reader->type && window->edges &&
                                                  is_alike(window->edges, &reader->formula->edges))))
            return i;
    }
    return NO_WINDOW;
}

static void raise_to(int *value, int64_t floor)
{
    *value = (int)greatest(*value, floor);
}

static int64_t length_of(const Pipeline *pipeline, Direction direction)
{
    const ArrayInfo *shape = &pipeline->program->shape;
    return program_turn(shape, direction) == ALONG_ROWS ? shape->rows : shape->columns;
}

/* A boundary takes its values from within the window, so that reaches equally far both ways. */
static void note_lag(void *data, const ProgramNode *reader, Term term)
{
    Pipeline *pipeline = data;
    const Program *program = pipeline->program;
    int node = (int)(reader - program->nodes), read = program_read(program, reader, term);
    raise_to(&pipeline->lags[node], pipeline->lags[read] + abs(offset_of(pipeline, term, ALONG_ROWS)));
    raise_to(&pipeline->halos[node], pipeline->halos[read] + abs(pipeline_shift(pipeline, term)));
    for (Direction d = ALONG_ROWS; d <= ALONG_COLUMNS; d++) {
        const Edges *edges = &reader->formula->edges;
        Direction own = program_turn(&program->shape, d);
        int distance = abs(offset_of(pipeline, term, d)),
            kept = (int)greatest(edges->kept_first[own], edges->kept_last[own]);
        bool wraps = edges->boundaries[own] == BOUNDARY_WRAP;
        pipeline->wraps[d] |= wraps && distance > 0;
        pipeline->bounded[d] |= !wraps && (distance > 0 || kept > 0);
        raise_to(&pipeline->kept[d], kept);
        pipeline->declined |=
            (!wraps && distance >= length_of(pipeline, d)) || (pipeline->wraps[d] && pipeline->bounded[d]);
    }
}

static RowWindow *take_window(Pipeline *pipeline, const ProgramNode *reader, Term term, RowWindow model)
{
    int index = pipeline_window(pipeline, reader, term);
    if (index == NO_WINDOW) {
        pipeline->declined |= pipeline->window_count == MAX_WINDOWS;
        index = pipeline->declined ? 0 : pipeline->window_count++;
        pipeline->windows[index] = model;
        pipeline->windows[index].widened = UNSEEN;
    }
    raise_to(&pipeline->windows[index].depth, pipeline_age(pipeline, reader, term) + 1);
    return &pipeline->windows[index];
}

static void note_neighbour(void *data, const ProgramNode *reader, Term term)
{
    Pipeline *pipeline = data;
    if (!has_offsets(pipeline, term))
        return;
    RowWindow *window =
        take_window(pipeline, reader, term,
                    (RowWindow){program_read(pipeline->program, reader, term), reader->type, &reader->formula->edges});
    raise_to(&window->up, abs(offset_of(pipeline, term, ALONG_ROWS)));
    raise_to(&window->side, abs(pipeline_shift(pipeline, term)));
    raise_to(&window->depth, 2 * window->up + 1);
    /* If only one row is read sideways, as in a cross, the others need no registers for that. */
    int age = pipeline_age(pipeline, reader, term);
    if (pipeline_shift(pipeline, term) != 0)
        window->widened = window->widened == UNSEEN || window->widened == age ? age : 0;
}

static void note_wait(void *data, const ProgramNode *reader, Term term)
{
    Pipeline *pipeline = data;
    int read = program_read(pipeline->program, reader, term);
    const ProgramNode *node = &pipeline->program->nodes[read];
    if (!has_offsets(pipeline, term) && !node->steady && pipeline_age(pipeline, reader, term) > 0)
        take_window(pipeline, reader, term, (RowWindow){read, type_as_float(node->type)});
}

static void count_operations(Pipeline *pipeline, const ProgramNode *node)
{
    enum { LIBRARY_CALL = 24, DIVISION = 8 };
    for (int n = 0; node->formula && n < node->formula->instruction_count; n++) {
        Operation operation = node->formula->instructions[n].operation;
        bool long_call = operation_is_approximate(operation) || operation == OPERATION_MODULO;
        int cost = long_call                                                      ? LIBRARY_CALL
                   : operation == OPERATION_DIVIDE || operation == OPERATION_SQRT ? DIVISION
                                                                                  : 1;
        pipeline->operations += node->type == TYPE_FLOAT64 && cost > 1 ? 2 * cost : cost;
        pipeline->approximate |= operation_is_approximate(operation);
    }
    if (!node->formula)
        pipeline->registers += RUN_SAMPLES * (int)divide_up(type_size(node->type), sizeof(float));
}

/* Unrolled as far as its windows are deep, the loop need not move their rows. */
static void size_windows(Pipeline *pipeline)
{
    int deepest = 1;
    for (RowWindow *window = pipeline->windows; window < pipeline->windows + pipeline->window_count; window++) {
        window->widened = (int)greatest(window->widened, 0);
        int width = RUN_SAMPLES + (window->widened == 0 ? 2 * window->side : 0);
        pipeline->registers += (window->depth - 1) * width * (int)(type_size(window->type) / sizeof(float));
        raise_to(&deepest, 2 * window->up + 1);
    }
    pipeline->unroll = deepest > 1 ? deepest : (int)least(POINTWISE_ROWS, length_of(pipeline, ALONG_ROWS));
    if (pipeline->unroll * pipeline->operations > MOST_UNROLLED_OPERATIONS)
        pipeline->unroll = 1;
}

bool pipeline_lay_out(Pipeline *pipeline, const Program *program)
{
    *pipeline = (Pipeline){.program = program, .declined = program->declined};
    if (program->declined)
        return false;
    const ProgramNode *end = program->nodes + program->node_count;
    for (const ProgramNode *node = program->nodes; node < end; node++) {
        program_each_read(node, note_lag, pipeline);
        count_operations(pipeline, node);
    }
    for (const ProgramNode *node = program->nodes; node < end; node++)
        program_each_read(node, note_neighbour, pipeline);
    for (const ProgramNode *node = program->nodes; node < end; node++)
        program_each_read(node, note_wait, pipeline);
    size_windows(pipeline);
    for (int i = 0; i < program->output_count; i++) {
        raise_to(&pipeline->reach[ALONG_ROWS], pipeline->lags[program->outputs[i]]);
        raise_to(&pipeline->reach[ALONG_COLUMNS], pipeline->halos[program->outputs[i]] / program->shape.channels);
    }
    pipeline->halo = (int)round_up((int64_t)pipeline->reach[ALONG_COLUMNS] * program->shape.channels, RUN_SAMPLES);
    return !pipeline->declined && pipeline->halo <= MOST_HALO && pipeline->registers <= MOST_REGISTERS &&
           pipeline->operations <= MOST_OPERATIONS;
}

bool pipeline_is_roomy(const Pipeline *pipeline)
{
    return pipeline->halo <= ROOMY_HALO && pipeline->registers <= ROOMY_REGISTERS &&
           pipeline->operations <= ROOMY_OPERATIONS;
}
