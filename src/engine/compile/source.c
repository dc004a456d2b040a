/* Node n is the run `vn`, and is loaded by `inn`. Windows are `wn` and outputs `outn`. cuda/jit/strip.cuh has the rest.
 */
#include "engine/compile/source.h"

#include "engine/broadcast.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* The build makes these of the headers. */
extern const char KERNEL_BASICS[], KERNEL_PARTS[];

#define EACH_SAMPLE "#pragma unroll\nfor (int i = 0; i < RUN_SAMPLES; i++)"

static const char *const TYPES[] = {
    [TYPE_UINT8] = "uint8_t", [TYPE_UINT16] = "uint16_t", [TYPE_INT16] = "int16_t",
    [TYPE_INT32] = "int32_t", [TYPE_FLOAT32] = "float",   [TYPE_FLOAT64] = "double",
};

#define NAME(name, arity, value) [OPERATION_##name] = #name,
static const char *const OPERATIONS[] = {EACH_OPERATION(NAME)};
#undef NAME

static Direction turn(const Pipeline *pipeline, Direction direction)
{
    return program_turn(&pipeline->program->shape, direction);
}

static void put_number(FILE *out, Type type, double number)
{
    fprintf(out, "%s(double_from_bits(0x%016" PRIx64 "ULL))", TYPES[type], double_bits(number));
}

static int deepest_edge(const Pipeline *pipeline)
{
    int rows = pipeline->kept[ALONG_ROWS];
    for (int w = 0; w < pipeline->window_count; w++)
        rows = (int)greatest(rows, pipeline->windows[w].up);
    return rows;
}

static void put_constants(FILE *out, const Pipeline *pipeline)
{
    const ArrayInfo *shape = &pipeline->program->shape;
    int64_t samples = program_row_samples(shape);
    bool has_tail = pipeline->bounded[ALONG_COLUMNS] || pipeline->reach[ALONG_ROWS] > 0;
    fprintf(out, "constexpr int CHANNELS = %d, TAIL = %d, LAG = %d, HALO = %d, ROW_EDGE = %d, WRAPS_ACROSS = %d;\n",
            shape->channels, has_tail ? (int)(samples % RUN_SAMPLES) : 0, pipeline->reach[ALONG_ROWS], pipeline->halo,
            pipeline->bounded[ALONG_ROWS] ? deepest_edge(pipeline) : -1, pipeline->wraps[ALONG_COLUMNS]);
    if (pipeline->approximate)
        fputs(
            "static_assert(SAME_LIBRARY, \"its functions may round otherwise than those of the CUDA that gpubatch was "
            "built with\");\n",
            out);
}

static void put_reader(FILE *out, const Pipeline *pipeline, int n)
{
    const ProgramNode *node = &pipeline->program->nodes[n];
    const ProgramArray *array = &pipeline->program->arrays[node->array];
    ArrayInfo aligned = broadcast_align(array->info, array->result);
    int64_t columns = program_is_turned(&pipeline->program->shape) ? aligned.rows : aligned.columns;
    if (node->edges)
        fprintf(out, "const int frame%d = boundary_index(Boundary(%d), place.frame + %d, place.frames);\n", n,
                node->edges->boundaries[ALONG_FRAMES], node->frame_offset);
    else
        fprintf(out, "const int frame%d = place.frame;\n", n);
    fprintf(out, "Reader<%s, %d, %d> in%d(launch.arrays[%d], place, frame%d);\n", TYPES[array->info->type],
            columns == 1 ? 0 : aligned.channels, aligned.channels != 1, n, node->array, n);
}

static void put_term(FILE *out, const Pipeline *pipeline, const ProgramNode *node, Term term)
{
    int lag = pipeline->lags[node - pipeline->program->nodes];
    fprintf(out, "%s(", TYPES[node->type]);
    if (term.kind == TERM_NUMBER) {
        put_number(out, node->type, term.number);
    } else if (term.kind == TERM_SLOT) {
        fprintf(out, "s%d", term.index);
    } else if (term.kind == TERM_ITERATION) {
        fprintf(out, "launch.iteration + %d", node->round);
    } else if (term.kind == TERM_POSITION && turn(pipeline, term.index) == ALONG_ROWS) {
        fprintf(out, "place.row(y - %d)", lag);
    } else if (term.kind == TERM_POSITION) {
        fputs(term.index == ALONG_FRAMES ? "place.frame" : "place.column(i)", out);
    } else if (pipeline_window(pipeline, node, term) == NO_WINDOW) {
        fprintf(out, "v%d.at[i]", program_read(pipeline->program, node, term));
    } else {
        fprintf(out, "w%d.at(%d, i + %d)", pipeline_window(pipeline, node, term), pipeline_age(pipeline, node, term),
                pipeline_shift(pipeline, term));
    }
    fputc(')', out);
}

static void put_keeping(FILE *out, const Pipeline *pipeline, const ProgramNode *node)
{
    const Edges *edges = &node->formula->edges;
    for (Direction d = ALONG_FRAMES; d < DIRECTIONS; d++) {
        int first = edges->kept_first[turn(pipeline, d)], last = edges->kept_last[turn(pipeline, d)];
        if (first + last == 0)
            continue;
        if (d == ALONG_ROWS)
            fprintf(out, "if (place.keeps_row(plain, y - %d, ", pipeline->lags[node - pipeline->program->nodes]);
        else
            fputs(d == ALONG_FRAMES ? "if (place.keeps_frame(" : "if (place.keeps_column(i, ", out);
        fprintf(out, "%d, %d)) s0 = ", first, last);
        put_term(out, pipeline, node, (Term){TERM_ARRAY, edges->kept});
        fputs(";\n", out);
    }
}

static void put_formula(FILE *out, const Pipeline *pipeline, int n)
{
    const ProgramNode *node = &pipeline->program->nodes[n];
    const Formula *formula = node->formula;
    fprintf(out, "Run<%s> v%d;\n" EACH_SAMPLE " {\n", TYPES[node->type], n);
    for (int slot = 0; slot < formula->slot_count; slot++)
        fprintf(out, "%s s%d;\n", TYPES[node->type], slot);
    for (const Instruction *next = formula->instructions; next < formula->instructions + formula->instruction_count;
         next++) {
        fprintf(out, "s%d = operate_%s(", next->slot, OPERATIONS[next->operation]);
        for (int i = 0; i < operation_arity(next->operation); i++) {
            fputs(i > 0 ? ", " : "", out);
            put_term(out, pipeline, node, next->terms[i]);
        }
        fputs(");\n", out);
    }
    put_keeping(out, pipeline, node);
    fprintf(out, "v%d.at[i] = s0;\n}\n", n);
}

static void put_node(FILE *out, const Pipeline *pipeline, int n)
{
    const ProgramNode *node = &pipeline->program->nodes[n];
    if (node->formula) {
        put_formula(out, pipeline, n);
    } else if (!node->edges) {
        fprintf(out, "const auto v%d = in%d.next(plain);\n", n, n);
    } else {
        fprintf(out,
                "const auto loaded%d = in%d.next(plain);\nRun<%s> v%d;\n" EACH_SAMPLE " v%d.at[i] = frame%d < 0 ? ", n,
                n, TYPES[node->type], n, n, n);
        put_number(out, node->type, node->edges->fill);
        fprintf(out, " : %s(loaded%d.at[i]);\n", TYPES[node->type], n);
    }
}

static void put_window(FILE *out, const Pipeline *pipeline, int w)
{
    const RowWindow *window = &pipeline->windows[w];
    const Edges *edges = window->edges;
    fprintf(out, "Window<%s, %d, %d, %d, %d, Boundary(%d), Boundary(%d)> w%d;\n", TYPES[window->type], window->depth,
            window->up, window->side, window->widened,
            edges ? edges->boundaries[turn(pipeline, ALONG_ROWS)] : BOUNDARY_WRAP,
            edges ? edges->boundaries[turn(pipeline, ALONG_COLUMNS)] : BOUNDARY_WRAP, w);
}

static void put_pushes(FILE *out, const Pipeline *pipeline, int n)
{
    for (int w = 0; w < pipeline->window_count; w++) {
        const RowWindow *window = &pipeline->windows[w];
        if (window->node != n)
            continue;
        fprintf(out, "w%d.push(plain, place, y - %d, v%d, ", w, pipeline->lags[n], n);
        put_number(out, window->type, window->edges ? window->edges->fill : 0);
        fputs(");\n", out);
    }
}

static void put_walk(FILE *out, const Pipeline *pipeline)
{
    const Program *program = pipeline->program;
    fputs("const Plain<false> plain;\n", out);
    for (int n = 0; n < program->node_count; n++)
        if (program->nodes[n].steady)
            put_node(out, pipeline, n);
    for (int w = 0; w < pipeline->window_count; w++)
        put_window(out, pipeline, w);
    fprintf(out, "place.walk<%d>(in_vectors, [&](auto plain, int y) {\n", pipeline->unroll);
    for (int n = 0; n < program->node_count; n++) {
        if (!program->nodes[n].steady)
            put_node(out, pipeline, n);
        put_pushes(out, pipeline, n);
    }
    for (int i = 0; i < program->output_count; i++)
        fprintf(out, "out%d.store(plain, y - %d, v%d);\n", i, pipeline->lags[program->outputs[i]], program->outputs[i]);
    fputs("});\n", out);
}

static void put_kernel(FILE *out, const Pipeline *pipeline)
{
    const Program *program = pipeline->program;
    fputs("extern \"C\" __global__ void __launch_bounds__(STRIPS_IN_BLOCK * WARP_THREADS, 1)\n"
          "strips(const __grid_constant__ StripLaunch launch)\n{\n"
          "const Place place(launch);\nif (place.idle) return;\nbool in_vectors = true;\n",
          out);
    for (int n = 0; n < program->node_count; n++)
        if (!program->nodes[n].formula) {
            put_reader(out, pipeline, n);
            fprintf(out, "in_vectors &= in%d.in_vectors;\n", n);
        }
    for (int i = 0; i < program->output_count; i++)
        fprintf(out, "const Writer<%s> out%d(launch.arrays[%d], place);\nin_vectors &= out%d.in_vectors;\n",
                TYPES[program->nodes[program->outputs[i]].type], i, program->input_count + i, i);
    put_walk(out, pipeline);
    fputs("}\n", out);
}

char *source_generate(const Pipeline *pipeline)
{
    char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    if (!out)
        return NULL;
    fputs(KERNEL_BASICS, out);
    put_constants(out, pipeline);
    fputs(KERNEL_PARTS, out);
    put_kernel(out, pipeline);
    bool failed = ferror(out);
    if (fclose(out) == 0 && !failed)
        return text;
    free(text);
    return NULL;
}
