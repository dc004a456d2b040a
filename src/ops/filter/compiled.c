#include "ops/filter/compiled.h"

#include "engine/compile/compiled.h"

_Static_assert((int)MAX_ROUNDS <= (int)MAX_FUSED, "the built-in kernel takes over any pass of a 3 x 3 stencil");

/* The built-in kernels are so much nearer to a compiled one than the interpreter is. */
#define HEAD_START 16.0

/* With the operations of point_stencil, in its order. */
static void write_formula(FilterStep *step, const Tap *taps, int tap_count)
{
    const Filter *filter = &step->filter;
    Instruction *next = step->instructions;
    Term sum = {TERM_NUMBER};
    for (const Tap *tap = taps; tap < taps + tap_count; tap++, sum.kind = TERM_SLOT) {
        Term cell = {TERM_NEIGHBOUR, .offsets.along = {0, (int16_t)(tap->row - filter->y.before),
                                                       (int16_t)(tap->column - filter->x.before)}};
        *next++ = (Instruction){OPERATION_MULTIPLY_ADD, .terms = {{TERM_NUMBER, .number = tap->weight}, cell, sum}};
    }
    if (step->source_input || tap_count == 0)
        *next++ = (Instruction){step->source_input ? OPERATION_ADD : OPERATION_COPY,
                                .terms = {sum, {TERM_ARRAY, step->source_input}}};
    Edges edges = {{BOUNDARY_REFLECT, filter->y.boundary, filter->x.boundary}, filter->fill, .kept = -1};
    for (int d = 0; d < DIRECTIONS; d++)
        if (edges.boundaries[d] == BOUNDARY_KEEP) {
            edges.kept_first[d] = filter->along[d].before;
            edges.kept_last[d] = window_after(filter->along[d]);
            edges.kept = 0;
        }
    step->formula = (Formula){step->instructions, (int)(next - step->instructions), 1, edges};
}

static bool is_small_stencil(const FilterStep *step)
{
    return step->instructions && filter_cells(&step->filter) <= MOST_COMPILED_TAPS && !step->filter.naive &&
           step->alpha == ALPHA_AS_CHANNEL && step->filter.z.side == 1 && !step->by_fourier;
}

/* Weights from an array are all taken to be 1. Returns false if one is not finite. */
static bool write_planned_formula(FilterStep *step, Type type)
{
    Tap taps[MOST_COMPILED_TAPS];
    int count = 0;
    for (int i = 0; i < filter_cells(&step->filter); i++) {
        taps[count] = filter_tap(step, type, i, step->cells ? step->cells[filter_cell_of(step, i)] : step->divisor);
        if (!isfinite(taps[count].weight))
            return false;
        count += taps[count].weight != 0;
    }
    write_formula(step, taps, count);
    return true;
}

const Formula *stencil_formula(const Stage *stage)
{
    FilterStep *step = stage->state;
    if (!step->formula.instructions && is_small_stencil(step) && step->cells)
        write_planned_formula(step, stage->result->info.type);
    return step->formula.instructions ? &step->formula : NULL;
}

/* Keys are the places of the task's inputs, and the result takes over the first. */
static void build(Program *program, const Task *task, FilterStep *step, int steps)
{
    static const TileOp AS_FORMULA = {.formula = stencil_formula};
    Stage stage = task_stage(task, &AS_FORMULA, step);
    const ArrayInfo *info = &task->result->info;
    program_start(program, info);
    for (int round = 0; round < steps; round++)
        program_add(program, &stage, (const int[]){0, 1, 2}, 0, round);
    program_store(program, program_find(program, 0, info), 0, info);
}

int stencil_plan_passes(const Task *task, FilterStep *step)
{
    const Filter *filter = &step->filter;
    int steps = 0;
    /* A weight that varies in a loop would need a kernel a round. */
    if (!is_small_stencil(step) || (filter_is_3x3(filter) && !step->source_input) ||
        (step->cells_input && task->inputs[step->cells_input]->varies_in) ||
        !write_planned_formula(step, task->result->info.type))
        return 0;
    for (Program program; steps < least(MAX_ROUNDS, step->iterations); steps++) {
        double runs = (double)task->runs * (double)step->iterations / (steps + 1) / HEAD_START;
        build(&program, task, step, steps + 1);
        if (!compiled_plan(&(Compiled){0}, &program, runs, steps > 0, task->context))
            break;
    }
    return steps;
}

bool stencil_compile(const Task *task, FilterStep *step, const Tap *taps, int steps)
{
    Compiled *kernel = &step->kernels[steps - 1];
    if (kernel->kernel.handle)
        return true;
    Program program;
    write_formula(step, taps, step->filter.tap_count);
    build(&program, task, step, steps);
    return compiled_make(kernel, &program, INFINITY, task->context);
}

bool stencil_run_compiled(const FilterStep *step, const TileWork *work)
{
    Label *rehearsal = work->device->rehearsal;
    if (step->compiled_steps == 0)
        return false;
    if (rehearsal) {
        text_append(rehearsal->text, sizeof rehearsal->text, " as the compiled kernel has them");
        return true;
    }
    const Compiled *kernel = &step->kernels[step->filter.steps - 1];
    if (!kernel->kernel.handle)
        return false;
    View views[MAX_STRIP_ARRAYS];
    for (int i = 0; i < kernel->input_count; i++)
        views[i] = work->inputs[kernel->arrays[i].key];
    views[kernel->input_count] = work->output;
    compiled_run(kernel, work->device, views, work->output.rect, 0);
    return true;
}
