#include "engine/sample.h"
#include "ops/op.h"

typedef struct Generate {
    Pattern pattern;
    Strips strips;
} Generate;

static void locate(const void *op, int rank, Tile *tile)
{
    const Generate *generate = ((const Task *)op)->state;
    tile->output = strips_at(&generate->strips, rank, tile->index);
}

static void compute(void *op, const Tile *tile, const View *inputs, const View *output)
{
    (void)tile, (void)inputs;
    const Task *task = op;
    const Generate *generate = task->state;
    DEVICE_CALL(task->context->device, generate, &generate->pattern, output, (uint64_t *)task->scratch.data);
}

static void recompute(const Task *task, const View *inputs, const View *want)
{
    (void)inputs;
    const Generate *generate = task->state;
    for (int64_t i = 0; i < view_samples(want); i++)
        element_store(want->data, want->type, i, pattern_at(&generate->pattern, want, 0, 0, i));
}

static void fit(Task *task, int64_t limit)
{
    Generate *generate = task->state;
    generate->strips = task_strips(task, limit);
    task->scratch_bytes = CLIP_COUNTER_BYTES;
    task_reserve(task, task_sweep(task, strips_count(&generate->strips), locate, compute), 1);
}

static const char *const PATTERNS[] = {
    [PATTERN_UNIFORM] = "uniform",   [PATTERN_NORMAL] = "normal", [PATTERN_CONSTANT] = "constant",
    [PATTERN_IDENTITY] = "identity", [PATTERN_RAMP] = "ramp",     [PATTERN_ROW] = "row",
    [PATTERN_COLUMN] = "column",
};

static bool prepare(StepBuilder *builder)
{
    static const Sampler SAMPLER = {NULL, recompute};
    static const Action ACTION = {
        .fit = fit, .begin = task_begin_counting, .end = task_end_counting, .sampler = &SAMPLER};
    const Section *section = builder->section;
    Generate *generate = builder_set_action(builder, &ACTION, sizeof *generate);
    if (!generate)
        return false;
    ArrayInfo info = {.layout = layout_with(section_entry(section, "frames"), section_entry(section, "channels"))};
    info.rows = section_integer(section, "rows", 1, MAX_ELEMENTS);
    info.columns = section_integer(section, "columns", 1, MAX_ELEMENTS);
    info.frames = greatest(1, section_integer(section, "frames", 1, MAX_ELEMENTS));
    info.channels = (int)greatest(1, section_integer(section, "channels", 1, MAX_CHANNELS));

    Pattern *pattern = &generate->pattern;
    *pattern = (Pattern){
        .kind = CHOICE(PATTERNS, section_word(section, "pattern")), .rows = info.rows, .columns = info.columns};
    pattern->seed = (uint64_t)section_integer(section, "seed", INT64_MIN, INT64_MAX);
    pattern->value = section_number(section, "value");
    pattern->modulus = section_integer(section, "modulus", 1, INT64_MAX);
    if (pattern->kind != PATTERN_UNIFORM && pattern->kind != PATTERN_NORMAL)
        builder_warn_unused(builder, "seed", "to the patterns uniform and normal");
    if (pattern->kind != PATTERN_CONSTANT)
        builder_warn_unused(builder, "value", "to pattern = constant");
    if (pattern->kind != PATTERN_RAMP)
        builder_warn_unused(builder, "modulus", "to pattern = ramp");
    builder->task.streams = true;
    return builder_set_result(builder, &info, builder->has_dtype ? builder->dtype : TYPE_FLOAT32);
}

static const Key KEYS[] = {
    {"rows", "N", NULL, "the height", true},
    {"columns", "N", NULL, "the width", true},
    {"frames", "N", NULL, "make a stack of this many", false},
    {"channels", "N", NULL, "make an image with 1 to 4", false},
    {"pattern", "uniform normal constant identity ramp row column", "uniform", "what the values are", false},
    {"seed", "N", "0", "of the random patterns", false},
    {"value", "X", "0", "of pattern = constant", false},
    {"modulus", "N", NULL, "at which a ramp starts again", false},
    {0},
};

const Op OP_GENERATE = {
    .syntax = {"generate", KEYS, NULL},
    .summary = "make an array from a pattern",
    .example = "[noise]\nop = generate\nrows = 200\ncolumns = 300\npattern = normal\nseed = 7\noutput = noise.h5\n",
    .prepare = prepare,
};
