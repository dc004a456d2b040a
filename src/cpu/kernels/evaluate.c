/* Formulas. Each instruction is a loop over a stretch, whose slots stay in the first cache. */
#include "cpu/kernels/common.h"

typedef union Lanes {
    float narrow[STRETCH];
    double wide[STRETCH];
} Lanes;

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
    return term.kind != TERM_NEIGHBOUR && !(term.kind == TERM_POSITION && term.index == ALONG_COLUMNS);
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
    KERNEL(load_lanes)((char *)spare + (first - at.first) * type_size(type), type == TYPE_FLOAT32 ? LANE_FLOAT : LANE_DOUBLE, stored, array->type, end - first);
    return spare;
}

/* Returns the term's values, which it puts into `spare` unless they are somewhere already. */
static const void *fetch(const Evaluation *evaluation, Term term, Stretch at, const Lanes *slots, Lanes *spare)
{
    if (term.kind == TERM_SLOT)
        return &slots[term.index];
    if (is_same_along_row(evaluation, term)) {
        Type type = evaluation->output.type;
        double value = evaluation_term(evaluation, term, at.frame, at.row, 0, 0);
        for (int64_t i = 0; i < at.end - at.first; i++)
            set_lane(spare, type, i, value);
        return spare;
    }
    if (term.kind == TERM_POSITION && evaluation->output.channels == 1 && evaluation->lengths[ALONG_COLUMNS] <= INT32_MAX) {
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

static void evaluate_stretch(const Evaluation *evaluation, Stretch at, Lanes *memory)
{
    const View *output = &evaluation->output;
    const Formula *formula = &evaluation->formula;
    Lanes *slots = memory + 3;
    char *row = view_row(output, at.frame, at.row);
    for (int n = 0; n < formula->instruction_count; n++) {
        const Instruction *instruction = &formula->instructions[n];
        const void *values[3] = {memory, memory, memory};
        for (int i = 0; i < operation_arity(instruction->operation); i++)
            values[i] = fetch(evaluation, instruction->terms[i], at, slots, memory + i);
        void *out = n + 1 < formula->instruction_count ? (void *)&slots[instruction->slot]
                                                          : row + at.first * type_size(output->type);
        (output->type == TYPE_FLOAT32 ? operate_on_floats : operate_on_doubles)(instruction->operation, out, values,
                                                                                at.end - at.first);
    }
    copy_elements(evaluation, at);
}

void KERNEL(evaluate)(Device *device, const Evaluation *evaluation)
{
    int64_t stride = 0;
    char *memory = cpu_thread_memory(device, (3 + evaluation->formula.slot_count) * (int64_t)sizeof(Lanes), &stride);
    if (!memory)
        return;
#pragma omp parallel for num_threads(threads_for(device, &evaluation->output))
    for (int64_t index = 0; index < stretch_count(&evaluation->output); index++)
        evaluate_stretch(evaluation, stretch_at(&evaluation->output, index),
                         (Lanes *)(memory + omp_get_thread_num() * stride));
}
