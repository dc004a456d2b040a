/* Formulas. Each instruction, or run of arithmetic, is a loop over a stretch, whose slots stay in the first cache. */
#include "cpu/kernels/arithmetic.h"

/* The padding keeps a load from one from seeming, by its low bits, to follow a store to the next. */
typedef union Lanes {
    float narrow[STRETCH];
    _Alignas(64) double wide[STRETCH + 56];
} Lanes;

enum { SPARES = MOST_ARITHMETIC + 1 };

static void set_lane(Lanes *lanes, Type type, int64_t i, double value)
{
    if (type == TYPE_FLOAT32)
        lanes->narrow[i] = (float)value;
    else
        lanes->wide[i] = value;
}

/* Sets the lanes of the elements [first, end), which are whole pixels, one by one. */
static void fetch_each(const Evaluation *evaluation, Term term, Stretch at, int64_t first, int64_t end, Lanes *lanes)
{
    int channels = evaluation->output.channels;
    for (int64_t i = first, column = first / channels; i < end; column++)
        for (int channel = 0; channel < channels; channel++, i++)
            set_lane(lanes, evaluation->output.type, i - at.first,
                     evaluation_term(evaluation, term, at.frame, at.row, column, channel));
}

static bool is_same_along_row(const Evaluation *evaluation, Term term)
{
    if (term.kind == TERM_ARRAY)
        return evaluation->arrays[term.index].column_stride == 0 && evaluation->arrays[term.index].channel_stride == 0;
    return term.kind == TERM_NUMBER || term.kind == TERM_ITERATION ||
           (term.kind == TERM_POSITION && term.index != ALONG_COLUMNS);
}

/* Of an array that is not broadcast along its rows. Only neighbours beyond the ends of a row are found one by one. */
static const void *fetch_run(const Evaluation *evaluation, Term term, Stretch at, Lanes *spare)
{
    const BroadcastView *array = &evaluation->arrays[term.index];
    Type type = evaluation->output.type;
    int64_t frame = at.frame, row = at.row, shift = 0, first = at.first, end = at.end;
    if (term.kind == TERM_NEIGHBOUR) {
        int64_t channels = evaluation->output.channels, start = evaluation->output.rect.column * channels;
        bool real = evaluation_shift(evaluation, term, ALONG_FRAMES, &frame) &&
                    evaluation_shift(evaluation, term, ALONG_ROWS, &row);
        shift = term.offsets.along[ALONG_COLUMNS] * channels;
        first = real ? clamp(-start - shift, at.first, at.end) : at.end;
        end = clamp(evaluation->lengths[ALONG_COLUMNS] * channels - start - shift, first, at.end);
        fetch_each(evaluation, term, at, at.first, first, spare);
        fetch_each(evaluation, term, at, end, at.end, spare);
    }
    if (first == end)
        return spare;
    const char *stored = broadcast_row(array, frame, row) + (first + shift) * type_size(array->type);
    if (array->type == type && end - first == at.end - at.first)
        return stored;
    KERNEL(load_lanes)
    ((char *)spare + (first - at.first) * type_size(type), type == TYPE_FLOAT32 ? LANE_FLOAT : LANE_DOUBLE, stored,
     array->type, end - first);
    return spare;
}

static void fill_lanes(const Evaluation *evaluation, Term term, Stretch at, int64_t count, Lanes *lanes)
{
    Type type = evaluation->output.type;
    double value = evaluation_term(evaluation, term, at.frame, at.row, 0, 0);
    for (int64_t i = 0; i < count; i++)
        set_lane(lanes, type, i, value);
}

/* Returns the term's values, which it puts into `spare` unless they are somewhere already. */
static const void *fetch(const Evaluation *evaluation, Term term, Stretch at, const Lanes *slots, Lanes *spare)
{
    if (term.kind == TERM_SLOT)
        return &slots[term.index];
    if (is_same_along_row(evaluation, term)) {
        fill_lanes(evaluation, term, at, at.end - at.first, spare);
        return spare;
    }
    if (term.kind == TERM_POSITION && evaluation->output.channels == 1 &&
        evaluation->lengths[ALONG_COLUMNS] <= INT32_MAX) {
        Type type = evaluation->output.type;
        int first = (int)evaluation_position(evaluation, ALONG_COLUMNS, at.first), count = (int)(at.end - at.first);
        for (int i = 0; i < count; i++)
            set_lane(spare, type, i, first + i);
        return spare;
    }
    if (term.kind != TERM_POSITION && broadcast_is_dense(&evaluation->arrays[term.index], evaluation->output.channels))
        return fetch_run(evaluation, term, at, spare);
    fetch_each(evaluation, term, at, at.first, at.end, spare);
    return spare;
}

#define LOOP(name, arity, value)                                                                                       \
    case OPERATION_##name:                                                                                             \
        for (int64_t i = 0; i < count; i++) {                                                                          \
            const Real a = terms[0][i], b = terms[1][i], c = terms[2][i];                                              \
            (void)b, (void)c;                                                                                          \
            ((Real *)out)[i] = (Real)(value);                                                                          \
        }                                                                                                              \
        break;

#define DEFINE_OPERATE(name, Element)                                                                                  \
    static void name(Operation operation, void *out, const void *const values[3], int64_t count)                       \
    {                                                                                                                  \
        typedef Element Real;                                                                                          \
        const Real *const terms[] = {values[0], values[1], values[2]};                                                 \
        switch (operation) {                                                                                           \
            EACH_OPERATION(LOOP)                                                                                       \
        }                                                                                                              \
    }
DEFINE_OPERATE(operate_on_floats, float)
DEFINE_OPERATE(operate_on_doubles, double)

/* Overwrites alpha and kept edges. */
static void copy_elements(const Evaluation *evaluation, Stretch at)
{
    const View *output = &evaluation->output;
    const Edges *edges = &evaluation->formula.edges;
    int64_t inner_end = evaluation->lengths[ALONG_COLUMNS] - edges->kept_last[ALONG_COLUMNS] - output->rect.column;
    for (int64_t column = at.first / output->channels; column * output->channels < at.end; column++) {
        bool any = false;
        for (int channel = 0; channel < output->channels; channel++) {
            int array = evaluation_copies(evaluation, at.frame, at.row, column, channel);
            if (array >= 0)
                element_store(view_row(output, at.frame, at.row), output->type, column * output->channels + channel,
                              broadcast_at(&evaluation->arrays[array], at.frame, at.row, column, channel));
            any |= array >= 0;
        }
        if (!any)
            column = inner_end - 1;
    }
}

static bool is_arithmetic(const Instruction *instruction)
{
    Operation operation = instruction->operation;
    return operation == OPERATION_ADD || operation == OPERATION_SUBTRACT || operation == OPERATION_MULTIPLY ||
           operation == OPERATION_DIVIDE;
}

/* Which of its terms is the value of the instruction before it, or -1. */
static int find_previous(const Instruction *instruction)
{
    for (int i = 0; i < 2; i++)
        if (instruction->terms[i].kind == TERM_SLOT && instruction->terms[i].index == instruction[-1].slot)
            return i;
    return -1;
}

static Argument fetch_argument(const Evaluation *evaluation, Term term, Stretch at, const Lanes *slots, Lanes *spare)
{
    if (!is_same_along_row(evaluation, term))
        return (Argument){fetch(evaluation, term, at, slots, spare)};
    fill_lanes(evaluation, term, at, 1, spare);
    return (Argument){spare, .is_single = true};
}

/* Takes the arithmetic instructions from `first` on that each go on with the value of the one before. */
static void gather_arithmetic(Arithmetic *run, const Evaluation *evaluation, const Instruction *first, Stretch at,
                              Lanes *memory)
{
    const Instruction *end = evaluation->formula.instructions + evaluation->formula.instruction_count;
    run->start = fetch_argument(evaluation, first->terms[0], at, memory + SPARES, memory);
    for (const Instruction *next = first; next < end && run->count < MOST_ARITHMETIC && is_arithmetic(next); next++) {
        int previous = next == first ? 0 : find_previous(next);
        if (previous < 0)
            break;
        run->steps[run->count].operation = next->operation;
        run->steps[run->count].comes_first = previous == 1;
        run->steps[run->count].argument =
            fetch_argument(evaluation, next->terms[1 - previous], at, memory + SPARES, memory + 1 + run->count);
        run->count++;
    }
}

/* `memory` has the spares, and then the slots. */
static void evaluate_stretch(const Evaluation *evaluation, Stretch at, Lanes *memory)
{
    const View *output = &evaluation->output;
    const Formula *formula = &evaluation->formula;
    bool narrow = output->type == TYPE_FLOAT32;
    char *row = view_row(output, at.frame, at.row) + at.first * type_size(output->type);
    for (int n = 0, end = 0; n < formula->instruction_count; n = end) {
        const Instruction *instruction = &formula->instructions[n];
        Arithmetic run;
        run.count = 0;
        if (is_arithmetic(instruction))
            gather_arithmetic(&run, evaluation, instruction, at, memory);
        end = n + (int)greatest(run.count, 1);
        void *out =
            end < formula->instruction_count ? (void *)&memory[SPARES + formula->instructions[end - 1].slot] : row;
        if (run.count > 0) {
            (narrow ? arithmetic_on_floats : arithmetic_on_doubles)(&run, out, at.end - at.first);
            continue;
        }
        const void *values[3] = {memory, memory, memory};
        for (int i = 0; i < operation_arity(instruction->operation); i++)
            values[i] = fetch(evaluation, instruction->terms[i], at, memory + SPARES, memory + i);
        (narrow ? operate_on_floats : operate_on_doubles)(instruction->operation, out, values, at.end - at.first);
    }
    copy_elements(evaluation, at);
}

void KERNEL(evaluate)(Device *device, const Evaluation *evaluation)
{
    int64_t stride = 0;
    char *memory =
        cpu_thread_memory(device, (SPARES + evaluation->formula.slot_count) * (int64_t)sizeof(Lanes), &stride);
    if (!memory)
        return;
#pragma omp parallel for num_threads(threads_for(device, &evaluation->output))
    for (int64_t index = 0; index < stretch_count(&evaluation->output); index++)
        evaluate_stretch(evaluation, stretch_at(&evaluation->output, index),
                         (Lanes *)(memory + omp_get_thread_num() * stride));
}
