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

/* Returns the term's values, which it puts into `spare` unless they are somewhere already. */
static const void *fetch(const Evaluation *evaluation, Term term, Stretch at, const Lanes *slots, Lanes *spare)
{
    Type type = evaluation->output.type;
    int channels = evaluation->output.channels;
    int64_t count = at.end - at.first;
    if (term.kind == TERM_SLOT)
        return &slots[term.index];
    if (term.kind == TERM_NUMBER) {
        for (int64_t i = 0; i < count; i++)
            set_lane(spare, type, i, term.number);
        return spare;
    }
    const BroadcastView *array = &evaluation->arrays[term.index];
    if (!broadcast_is_dense(array, channels)) {
        for (int64_t i = 0, column = at.first / channels; i < count; column++)
            for (int channel = 0; channel < channels; channel++)
                set_lane(spare, type, i++, broadcast_at(array, at.frame, at.row, column, channel));
        return spare;
    }
    const char *stored = broadcast_row(array, at.frame, at.row) + at.first * type_size(array->type);
    if (array->type == type)
        return stored;
    KERNEL(load_lanes)(spare, type == TYPE_FLOAT32 ? LANE_FLOAT : LANE_DOUBLE, stored, array->type, count);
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

static void evaluate_stretch(const Evaluation *evaluation, Stretch at, Lanes *memory)
{
    const View *output = &evaluation->output;
    Lanes *slots = memory + 3;
    char *row = view_row(output, at.frame, at.row);
    for (int n = 0; n < evaluation->instruction_count; n++) {
        const Instruction *instruction = &evaluation->instructions[n];
        const void *values[3] = {memory, memory, memory};
        for (int i = 0; i < operation_arity(instruction->operation); i++)
            values[i] = fetch(evaluation, instruction->terms[i], at, slots, memory + i);
        void *out = n + 1 < evaluation->instruction_count ? (void *)&slots[instruction->slot]
                                                          : row + at.first * type_size(output->type);
        (output->type == TYPE_FLOAT32 ? operate_on_floats : operate_on_doubles)(instruction->operation, out, values,
                                                                                at.end - at.first);
    }
    int last = output->channels - 1;
    for (int64_t i = at.first + last; i < at.end && evaluation->alpha_from >= 0; i += output->channels)
        element_store(
            row, output->type, i,
            broadcast_at(&evaluation->arrays[evaluation->alpha_from], at.frame, at.row, i / output->channels, last));
}

void KERNEL(evaluate)(Device *device, const Evaluation *evaluation)
{
    int64_t stride = 0;
    char *memory = cpu_thread_memory(device, (3 + evaluation->slot_count) * (int64_t)sizeof(Lanes), &stride);
    if (!memory)
        return;
#pragma omp parallel for num_threads(threads_for(device, &evaluation->output))
    for (int64_t index = 0; index < stretch_count(&evaluation->output); index++)
        evaluate_stretch(evaluation, stretch_at(&evaluation->output, index),
                         (Lanes *)(memory + omp_get_thread_num() * stride));
}
