#include "ops/op.h"

static void compute(const Stage *stage, const TileWork *work)
{
    DEVICE_CALL(work->device, generate, stage->state, &work->output, work->clipped);
}

static void reference(const Stage *stage, const TileWork *work)
{
    const View *row = &work->output;
    for (int64_t i = 0; i < view_samples(row); i++)
        element_store(row->data, row->type, i, pattern_at(stage->state, row, 0, 0, i));
}

static const char *const PATTERNS[] = {
    [PATTERN_UNIFORM] = "uniform",   [PATTERN_NORMAL] = "normal", [PATTERN_CONSTANT] = "constant",
    [PATTERN_IDENTITY] = "identity", [PATTERN_RAMP] = "ramp",     [PATTERN_ROW] = "row",
    [PATTERN_COLUMN] = "column",
};

static bool prepare(StepBuilder *builder)
{
    static const TileOp TILES = {.compute = compute, .reference = reference};
    const Section *section = builder->section;
    Pattern *pattern = builder_set_tile_op(builder, &TILES, sizeof *pattern);
    if (!pattern)
        return false;
    ArrayInfo info = {.layout = layout_with(section_entry(section, "frames"), section_entry(section, "channels"))};
    info.rows = section_integer(section, "rows", 1, MAX_ELEMENTS);
    info.columns = section_integer(section, "columns", 1, MAX_ELEMENTS);
    info.frames = greatest(1, section_integer(section, "frames", 1, MAX_ELEMENTS));
    info.channels = (int)greatest(1, section_integer(section, "channels", 1, MAX_CHANNELS));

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
    Type type = builder->has_dtype ? builder->dtype : TYPE_FLOAT32;
    builder->task.stage.clips = !type_is_float(type);
    return builder_set_result(builder, &info, type);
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
